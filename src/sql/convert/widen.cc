#include "sql/convert/widen.h"

#include <arrow/array.h>

#include "sql/convert/column_builder.h"
#include "sql/convert/column_view.h"
#include "sql/engine.h"

namespace upwell::sql {

ArrayPtr Widen(Engine& engine, const ArrayPtr& values, const std::string& from,
               const std::string& to) {
  Transaction transaction(engine.store());
  Monitor monitor;
  std::shared_ptr<Client> client = engine.Borrow(transaction, monitor);
  ArrayPtr converted;
  client->WithCatalog([&] {
    dd::ClientContext& context = client->context();
    dd::LogicalType target = engine.TypeOf(context, to);
    ColumnBuilder builder(target);
    ForEachChunk({values}, values->length(), {engine.TypeOf(context, from)},
                 [&](dd::DataChunk& chunk, int64_t /*first*/) {
                   dd::Vector cast(target, chunk.size());
                   dd::VectorOperations::Cast(context, chunk.data[0], cast, chunk.size());
                   dd::FlatVector::SetSize(cast, chunk.size());
                   builder.Append(cast, chunk.size());
                 });
    converted = builder.Finish();
  });
  return converted;
}

}  // namespace upwell::sql
