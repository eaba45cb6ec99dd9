#include "sql/derive/evaluator.h"

#include <arrow/array.h>

#include "sql/catalog/table_entry.h"
#include "sql/convert/column_builder.h"
#include "sql/derive/computation.h"
#include "sql/engine.h"
#include "sql/errors.h"
#include "sql/incremental/view_plan.h"
#include "sql/incremental/view_refresh.h"
#include "table/compaction.h"

namespace upwell::sql {
namespace {

// Takes the trailing columns, which are each computed field's state and then the row id.
RowBatch ToWholeRows(Batch batch, const Schema& schema) {
  RowBatch rows;
  std::span<const RowId> ids = Int64Values(*batch.back());
  rows.ids.assign(ids.begin(), ids.end());
  size_t column = schema.All().size();
  for (const Field* field : schema.Computed()) {
    const auto* states = batch[column++]->data()->GetValues<CellState>(1);
    std::map<CellState, Indices> by_state;
    for (uint32_t row = 0; row < ids.size(); ++row) by_state[states[row]].push_back(row);
    rows.cells[field->id] = {Bitmap::Of(by_state[CellState::kFresh]),
                             Bitmap::Of(by_state[CellState::kFailed])};
  }
  batch.resize(schema.All().size());
  rows.columns = std::move(batch);
  return rows;
}

class SqlEvaluator : public Evaluator {
 public:
  explicit SqlEvaluator(Engine& engine) : engine_(engine) {}

  std::unique_ptr<CellFunction> Compile(const Schema& schema, const Field& field) override {
    return FromDuckDb([&] { return CompileComputed(engine_, schema, field); });
  }

  ViewOutcome RefreshView(Transaction& transaction, const Object& view, bool full,
                          Monitor& monitor) override {
    return FromDuckDb([&] {
      return sql::RefreshView(engine_, transaction, view, Operation::kRefresh,
                              full ? kFullWasAskedFor : "", monitor);
    });
  }

  int64_t Cluster(Transaction& transaction, const Object& table, const std::string& order_by,
                  Monitor& monitor) override {
    SnapshotPtr snapshot = transaction.Table(table.id);
    if (snapshot->fragments.empty()) return 0;
    const Schema& schema = *snapshot->schema;
    ViewSource whole{table.id, table.name};
    for (const Field* field : schema.All()) {
      whole.columns.push_back({field->id, field->name});
      if (field->name == incremental::kSortKeyName) {
        Refuse(table.name.ToString(), " is kept in the order of its query's ORDER BY.");
      }
    }
    std::string states;
    for (const Field* field : schema.Computed())
      states += StateColumnName(field - schema.fields.data()) + ", ";
    FragmentWriter writer(transaction.Files(table.id), schema.All());
    FromDuckDb([&] {
      std::shared_ptr<Client> client = engine_.Borrow(transaction, monitor);
      client->stored_names().sources = {whole};
      auto query =
          client->Submit(client->Parse(Concat("SELECT *, ", states, "__upwell_row_id FROM ",
                                              table.name.ToSql(), " ORDER BY ", order_by)));
      BatchBuilder rows(query->GetTypes());
      client->ForEachChunk(std::move(query), [&](dd::DataChunk& chunk) {
        rows.Append(chunk);
        if (rows.IsFull()) writer.Add(ToWholeRows(rows.Finish(), schema));
      });
      writer.Add(ToWholeRows(rows.Finish(), schema));
    });
    SwapFragments(transaction.Edit(table.id, Operation::kOptimize), snapshot->fragments,
                  writer.Finish());
    return static_cast<int64_t>(snapshot->RowCount());
  }

 private:
  Engine& engine_;
};

}  // namespace

std::unique_ptr<Evaluator> MakeEvaluator(Engine& engine) {
  return std::make_unique<SqlEvaluator>(engine);
}

}  // namespace upwell::sql
