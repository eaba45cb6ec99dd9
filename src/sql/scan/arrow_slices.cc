#include "sql/scan/arrow_slices.h"

#include <arrow/array.h>
#include <arrow/array/concatenate.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>

#include <algorithm>
#include <utility>

#include "storage/arrays.h"
#include "storage/buffer_pool.h"

namespace upwell::sql {
namespace {

constexpr int64_t kSliceRows = 64 << 10;

// The type of a dictionary's entries or of an extension's storage. Otherwise null.
TypePtr WrappedType(const arrow::DataType& type) {
  if (const auto* coded = dynamic_cast<const arrow::DictionaryType*>(&type))
    return coded->value_type();
  const auto* extension = dynamic_cast<const arrow::ExtensionType*>(&type);
  return extension != nullptr ? extension->storage_type() : nullptr;
}

// DuckDB has no half floats, and would cut nanoseconds off a duration without a word.
TypePtr ReadableType(const TypePtr& type) {
  if (TypePtr wrapped = WrappedType(*type)) {
    TypePtr readable = ReadableType(wrapped);
    return readable->Equals(wrapped) ? type : readable;
  }
  if (type->id() == arrow::Type::HALF_FLOAT) return arrow::float32();
  if (type->Equals(arrow::duration(arrow::TimeUnit::NANO)))
    return arrow::duration(arrow::TimeUnit::MICRO);
  arrow::FieldVector parts = type->fields();
  for (auto& part : parts) part = part->WithType(ReadableType(part->type()));
  switch (type->id()) {
    case arrow::Type::STRUCT:
      return arrow::struct_(parts);
    case arrow::Type::LIST:
      return arrow::list(parts[0]);
    case arrow::Type::LARGE_LIST:
      return arrow::large_list(parts[0]);
    case arrow::Type::FIXED_SIZE_LIST:
      return arrow::fixed_size_list(
          parts[0], static_cast<const arrow::FixedSizeListType&>(*type).list_size());
    case arrow::Type::MAP:
      return std::make_shared<arrow::MapType>(
          parts[0], static_cast<const arrow::MapType&>(*type).keys_sorted());
    default:
      return type;
  }
}

int DepthOf(const arrow::DataType& type) {
  if (TypePtr wrapped = WrappedType(type)) return DepthOf(*wrapped);
  int depth = 0;
  for (const auto& part : type.fields()) depth = std::max(depth, 1 + DepthOf(*part->type()));
  return depth;
}

bool HasIntervals(const arrow::DataType& type) {
  if (TypePtr wrapped = WrappedType(type)) return HasIntervals(*wrapped);
  return type.id() == arrow::Type::INTERVAL_MONTH_DAY_NANO ||
         std::ranges::any_of(type.fields(), [](auto& part) { return HasIntervals(*part->type()); });
}

// No cast of Arrow's checks these, as one does a duration.
arrow::Status RequireWholeMicroseconds(const std::shared_ptr<arrow::ArrayData>& data) {
  for (const auto& part : data->child_data) ARROW_RETURN_NOT_OK(RequireWholeMicroseconds(part));
  if (data->dictionary) return RequireWholeMicroseconds(data->dictionary);
  if (data->type->storage_id() != arrow::Type::INTERVAL_MONTH_DAY_NANO) return arrow::Status::OK();
  const auto* intervals = data->GetValues<arrow::MonthDayNanoIntervalType::c_type>(1);
  for (int64_t i = 0; i < data->length; ++i) {
    if (data->IsNull(i) || intervals[i].nanoseconds % 1000 == 0) continue;
    return arrow::Status::Invalid(
        "An INTERVAL holds microseconds, and would lose data: ", intervals[i].nanoseconds, " ns");
  }
  return arrow::Status::OK();
}

arrow::Result<ArrayPtr> MakeReadable(ArrayPtr values, const TypePtr& type) {
  bool needs_cast = !values->type()->Equals(type);
  bool has_intervals = HasIntervals(*type);
  // DuckDB loses an outer offset on its way down to the inner values. A copy has none.
  if (needs_cast || has_intervals || DepthOf(*type) > 1) {
    ARROW_ASSIGN_OR_RAISE(values, arrow::Concatenate({values}, BufferPool()));
  }
  if (has_intervals) ARROW_RETURN_NOT_OK(RequireWholeMicroseconds(values->data()));
  return needs_cast ? arrow::compute::Cast(*values, type) : values;
}

class Slices : public arrow::RecordBatchReader {
 public:
  Slices(std::shared_ptr<arrow::RecordBatchReader> input, std::vector<int> columns)
      : input_(std::move(input)), columns_(std::move(columns)) {
    arrow::FieldVector fields;
    for (int column : columns_) fields.push_back(input_->schema()->field(column));
    schema_ = ReadableSchema(arrow::Schema(fields));
  }

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  arrow::Status ReadNext(std::shared_ptr<arrow::RecordBatch>* slice) override {
    while (!batch_ || offset_ >= batch_->num_rows()) {
      offset_ = 0;
      ARROW_RETURN_NOT_OK(input_->ReadNext(&batch_));
      *slice = nullptr;
      if (!batch_) return arrow::Status::OK();
    }
    int64_t rows = std::min(kSliceRows, batch_->num_rows() - offset_);
    Batch arrays;
    for (int i = 0; const auto& field : schema_->fields()) {
      auto values =
          MakeReadable(batch_->column(columns_[i++])->Slice(offset_, rows), field->type());
      if (!values.ok())
        return arrow::Status::Invalid("Column \"", field->name(),
                                      "\": ", values.status().message());
      arrays.push_back(*values);
    }
    *slice = arrow::RecordBatch::Make(schema_, rows, arrays);
    offset_ += rows;
    return arrow::Status::OK();
  }

 private:
  std::shared_ptr<arrow::RecordBatchReader> input_;
  std::vector<int> columns_;
  std::shared_ptr<arrow::Schema> schema_;
  std::shared_ptr<arrow::RecordBatch> batch_;
  int64_t offset_ = 0;
};

}  // namespace

std::shared_ptr<arrow::Schema> ReadableSchema(const arrow::Schema& given) {
  arrow::FieldVector fields = given.fields();
  for (auto& field : fields) field = field->WithType(ReadableType(field->type()));
  return arrow::schema(fields, given.metadata());
}

std::shared_ptr<arrow::RecordBatchReader> ReadSlices(
    std::shared_ptr<arrow::RecordBatchReader> input, std::vector<int> columns) {
  return std::make_shared<Slices>(std::move(input), std::move(columns));
}

}  // namespace upwell::sql
