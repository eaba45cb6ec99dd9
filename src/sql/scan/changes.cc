// changes('table', from_version, to_version): the net difference between two versions.

#include <arrow/array.h>

#include <deque>

#include "sql/convert/column_view.h"
#include "sql/engine.h"
#include "sql/errors.h"
#include "sql/parse/names.h"
#include "sql/scan/functions.h"
#include "sql/statements/history.h"
#include "table/row_diff.h"

namespace upwell::sql {
namespace {

struct Versions : dd::TableFunctionData {
  bool SupportStatementCache() const override { return false; }
  Store* store = nullptr;
  SnapshotPtr before;
  SnapshotPtr after;
};

class ChangeStream : public dd::GlobalTableFunctionState {
 public:
  explicit ChangeStream(const Versions& versions) : versions_(versions) {
    RowDiff diff = DiffRows(*versions.store, *versions.before, *versions.after,
                            versions.after->schema->Visible());
    rows_ = {diff.deleted, diff.maybe_updated, diff.inserted};
    uint64_t row_bytes = 0;
    for (const DataFilePtr& file : versions.after->Files()) {
      row_bytes = std::max(row_bytes, file->RowBytes());
    }
    batch_rows_ = GroupRowsFor(row_bytes);
  }

  void Fill(dd::DataChunk& output) {
    while (ready_.empty() && kind_ < rows_.size()) ReadMore();
    if (ready_.empty()) return;
    Piece& piece = ready_.front();
    dd::idx_t count = std::min<int64_t>(STANDARD_VECTOR_SIZE, piece.rows - piece.next);
    for (size_t i = 0; i < piece.columns.size(); ++i)
      piece.columns[i].Show(piece.next, count, output.data[i]);
    output.data.back().Reference(dd::Value(piece.label), dd::count_t(count));
    output.SetCardinalityUnsafe(count);
    piece.next += static_cast<int64_t>(count);
    if (piece.next == piece.rows) ready_.pop_front();
  }

 private:
  enum Kind : uint8_t { kDeleted, kUpdated, kInserted };
  struct Piece {
    const char* label;
    std::vector<ColumnView> columns;
    int64_t rows = 0;
    int64_t next = 0;
  };

  // The columns of the newer schema, and the row ids last.
  Batch Read(const Snapshot& snapshot, const std::vector<RowId>& ids) const {
    RowGather gather(versions_.store->reader(), snapshot, ids);
    Batch batch;
    for (const Field& field : versions_.after->schema->fields) {
      batch.push_back(ReadAsOf(gather, snapshot, field, versions_.store->config().widen));
    }
    batch.push_back(Int64Array(ids));
    return batch;
  }

  void Offer(const char* label, const Batch& batch, const Indices* only = nullptr) {
    Piece piece{label};
    for (const ArrayPtr& column : batch)
      piece.columns.emplace_back(only != nullptr ? Take(column, *only) : column);
    piece.rows = only != nullptr ? std::ssize(*only) : batch.back()->length();
    if (piece.rows > 0) ready_.push_back(std::move(piece));
  }

  void ReadMore() {
    RowIdSet first = rows_.at(kind_).First(batch_rows_);
    rows_.at(kind_) = rows_.at(kind_) - first;
    std::vector<RowId> ids = first.Values();
    if (ids.empty()) {
      ++kind_;
    } else if (kind_ == kDeleted) {
      Offer("delete", Read(*versions_.before, ids));
    } else if (kind_ == kInserted) {
      Offer("insert", Read(*versions_.after, ids));
    } else {
      Batch before = Read(*versions_.before, ids);
      Batch after = Read(*versions_.after, ids);
      Bitmap differing;
      for (size_t i = 0; i < before.size(); ++i)
        differing |= Bitmap::Of(Differences(before[i], after[i]));
      Indices rows = differing.Values();
      Offer("update_before", before, &rows);
      Offer("update_after", after, &rows);
    }
  }

  const Versions& versions_;
  std::array<RowIdSet, 3> rows_;
  size_t kind_ = kDeleted;
  uint64_t batch_rows_ = 0;
  std::deque<Piece> ready_;
};

dd::unique_ptr<dd::FunctionData> Bind(dd::ClientContext& context, dd::TableFunctionBindInput& input,
                                      Types& types, dd::vector<dd::Identifier>& names) {
  return ForDuckDb([&] {
    Client& client = Client::Of(context);
    Transaction& transaction = client.transaction();
    if (std::ranges::any_of(input.inputs, &dd::Value::IsNull)) Refuse("changes() takes no NULL.");
    ObjectPtr table = RequireRows(client, ParseName(input.inputs[0].ToString()), Role::kReader);
    auto version = [&](size_t argument) {
      return argument < input.inputs.size() ? VersionOrTag(*table, input.inputs[argument])
                                            : transaction.Table(table->id)->version;
    };
    if (version(1) > version(2)) Refuse("changes() needs the earlier version first.");
    auto versions = dd::make_uniq<Versions>();
    versions->store = &transaction.store();
    versions->after = transaction.TableAt(*table, version(2));
    versions->before = version(1) == TableVersion{}
                           ? std::make_shared<const Snapshot>(
                                 Snapshot{.table = table->id, .schema = versions->after->schema})
                           : transaction.TableAt(*table, version(1));
    for (const Field& field : versions->after->schema->fields) {
      names.emplace_back(field.name);
      types.push_back(client.engine().TypeOf(context, field.sql_type));
    }
    names.insert(names.end(), {"_row_id", "_change"});
    types.insert(types.end(), {dd::LogicalType::BIGINT, dd::LogicalType::VARCHAR});
    dd::QueryResult::DeduplicateColumns(names);
    return versions;
  });
}

}  // namespace

dd::TableFunctionSet ChangesFunction() {
  auto fill = [](dd::ClientContext&, dd::TableFunctionInput& input, dd::DataChunk& output) {
    ForDuckDb([&] { input.global_state->Cast<ChangeStream>().Fill(output); });
  };
  auto start =
      [](dd::ClientContext&,
         dd::TableFunctionInitInput& input) -> dd::unique_ptr<dd::GlobalTableFunctionState> {
    return ForDuckDb(
        [&] { return dd::make_uniq<ChangeStream>(input.bind_data->Cast<Versions>()); });
  };
  dd::TableFunctionSet functions("changes");
  Types arguments = {dd::LogicalType::VARCHAR};
  for (int versions = 1; versions <= 2; ++versions) {
    arguments.emplace_back(dd::LogicalType::ANY);
    functions.AddFunction(dd::TableFunction(arguments, fill, Bind, start));
  }
  return functions;
}

}  // namespace upwell::sql
