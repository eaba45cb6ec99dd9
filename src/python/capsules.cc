#include "capsules.h"

#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>

#include "blocking.h"
#include "upwell/error.h"

namespace nb = nanobind;

namespace upwell::python {
namespace {

void Check(const arrow::Status& status) {
  if (!status.ok()) throw DataError(status.message());
}

template <typename T>
T Unwrap(arrow::Result<T> result) {
  Check(result.status());
  return std::move(result).ValueUnsafe();
}

template <typename Exported>
nb::capsule EmptyCapsule(const char* name) {
  return nb::capsule(new Exported{}, name, [](void* pointer) noexcept {
    const std::unique_ptr<Exported> exported(static_cast<Exported*>(pointer));
    if (exported->release != nullptr) exported->release(exported.get());
  });
}

}  // namespace

nb::capsule ExportSchema(const arrow::Schema& schema) {
  nb::capsule capsule = EmptyCapsule<ArrowSchema>("arrow_schema");
  Check(arrow::ExportSchema(schema, static_cast<ArrowSchema*>(capsule.data())));
  return capsule;
}

nb::tuple ExportBatch(const arrow::RecordBatch& batch) {
  const nb::capsule array = EmptyCapsule<ArrowArray>("arrow_array");
  Check(arrow::ExportRecordBatch(batch, static_cast<ArrowArray*>(array.data())));
  return nb::make_tuple(ExportSchema(*batch.schema()), array);
}

std::shared_ptr<arrow::RecordBatchReader> ImportStream(const nb::capsule& stream) {
  auto* exported = static_cast<ArrowArrayStream*>(stream.data("arrow_array_stream"));
  return Blocking([&] { return Unwrap(arrow::ImportRecordBatchReader(exported)); });
}

std::shared_ptr<arrow::Table> ImportTable(const nb::capsule& stream) {
  const auto reader = ImportStream(stream);
  return Blocking([&] { return Unwrap(reader->ToTable()); });
}

}  // namespace upwell::python
