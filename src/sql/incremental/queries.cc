#include "sql/incremental/queries.h"

#include <arrow/array.h>

#include <algorithm>
#include <utility>

#include "sql/convert/column_builder.h"
#include "sql/convert/column_view.h"
#include "sql/incremental/to_plan.h"

namespace upwell::sql::incremental {
Queries::Queries(std::shared_ptr<Client> client) : client_(std::move(client)) {
  context().transaction.SetAutoCommit(false);
}

Queries::~Queries() {
  if (context().transaction.HasActiveTransaction()) context().transaction.Rollback(nullptr);
}

void Queries::Run(const Relation& rows, const Columns& columns,
                  const std::function<void(dd::DataChunk&)>& visit) {
  auto statement = dd::make_uniq<dd::LogicalPlanStatement>(ToPlan(*client_, rows, columns));
  client_->ForEachChunk(client_->Submit(std::move(statement)), visit);
}

RelationPtr Queries::NewCollection(const Columns& columns) const {
  Relation rows{.kind = Relation::Kind::kCollected,
                .collection = std::make_shared<dd::ColumnDataCollection>(
                    dd::BufferManager::GetBufferManager(context()), TypesOf(columns))};
  for (const Column& column : columns) rows.defined.push_back({column});
  return Make(std::move(rows));
}

void Queries::Append(const Relation& collected, const Batch& rows) {
  ForEachChunk(
      rows, rows.front()->length(), collected.collection->Types(),
      [&](dd::DataChunk& chunk, int64_t /*first*/) { collected.collection->Append(chunk); });
}

RelationPtr Queries::Collect(const RelationPtr& rows, const Columns& columns) {
  if (!rows) return nullptr;
  RelationPtr collected = NewCollection(columns);
  Run(*rows, columns, [&](dd::DataChunk& chunk) { collected->collection->Append(chunk); });
  return collected->collection->Count() > 0 ? collected : nullptr;
}

void Queries::ForEachBatch(const RelationPtr& rows, const Columns& columns,
                           const std::function<void(Batch)>& visit) {
  if (!rows) return;
  BatchBuilder batch(TypesOf(columns));
  auto add = [&](const dd::DataChunk& chunk) {
    batch.Append(chunk);
    if (batch.IsFull()) visit(batch.Finish());
  };
  if (rows->collection) {
    dd::vector<dd::column_t> positions;
    for (const Column& column : columns) {
      positions.push_back(std::ranges::find(rows->defined, column, &Definition::column) -
                          rows->defined.begin());
    }
    for (const dd::DataChunk& chunk : rows->collection->Chunks(positions)) {
      client_->monitor().Check();
      add(chunk);
    }
  } else {
    Run(*rows, columns, add);
  }
  if (batch.rows() > 0) visit(batch.Finish());
}

bool Queries::HasNull(const RelationPtr& rows, const Column& column) {
  bool has_null = false;
  ForEachBatch(rows, {column}, [&](const Batch& batch) { has_null |= batch[0]->null_count() > 0; });
  return has_null;
}

}  // namespace upwell::sql::incremental
