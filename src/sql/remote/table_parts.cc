#include "sql/remote/table_parts.h"

#include <algorithm>

#include "derived/remote/units.h"
#include "sql/errors.h"
#include "sql/parse/names.h"
#include "sql/remote/scratch_database.h"
#include "sql/scan/table_scan.h"

namespace upwell::sql {
namespace {

// A part is read into memory whole.
constexpr uint64_t kMaxPartBytes = 128 << 20;

struct Description {
  std::string storage;
  std::string time_zone;
  SchemaPtr schema;
  FragmentPtr fragment;  // With the rows of other parts deleted.
  static auto Members(auto& self) {
    return std::tie(self.storage, self.time_zone, self.schema, self.fragment);
  }
};

SchemaPtr ChooseColumns(const Schema& schema, const std::vector<std::string>& names) {
  Fields fields = names.empty() ? schema.Visible() : Fields();
  for (const std::string& name : names) fields.push_back(&schema.Get(name));
  auto chosen = std::make_shared<Schema>();
  for (const Field* field : fields) {
    if (chosen->Find(field->id) != nullptr)
      Refuse("Column \"", field->name, "\" is named more than once.");
    chosen->fields.push_back(ForReading(*field));
  }
  return chosen;
}

// Of one row, on average. Values that an overlay hides count too.
uint64_t RowBytes(const Fragment& fragment, const Fields& fields) {
  uint64_t bytes = 0;
  auto add = [&](const DataFile& file) {
    for (const Field* field : fields) {
      if (const StoredColumn* column = file.Find(field->id)) bytes += column->decoded_bytes;
    }
  };
  add(*fragment.base);
  for (const Overlay& overlay : fragment.overlays) add(*overlay.file);
  return std::max<uint64_t>(bytes / fragment.rows(), 1);
}

// Whole spans, so that no two parts decode the same values.
std::vector<Bitmap> Divide(const Fragment& fragment, const Fields& fields, uint64_t max_rows) {
  std::vector<Bitmap> parts;
  Bitmap live = fragment.Live();
  for (Span span : fragment.Spans(fields)) {
    Bitmap rows = live & Bitmap::Range(span.begin, span.end);
    if (rows.empty()) continue;
    if (parts.empty() || parts.back().size() + rows.size() > max_rows) parts.emplace_back();
    parts.back() |= rows;
  }
  return parts;
}

}  // namespace

TableParts SplitTable(Session& session, const NameParts& name,
                      const std::vector<std::string>& columns, int64_t wanted_parts) {
  session.client().access().RequireAdmin("read a table's files from other processes");
  ObjectPtr object = RequireRows(session.client(), name, Role::kReader);
  Transaction& transaction = session.transaction();
  if (transaction.HasChanged(object->id)) {
    Refuse("This transaction has changed ", object->name.ToString(),
           ", and other processes can read only a committed version.");
  }
  SnapshotPtr table = transaction.Table(object->id);
  Description description{StorageOf(transaction.store()),
                          session.client().CurrentSqlContext().time_zone,
                          ChooseColumns(*table->schema, columns)};
  Fields fields = description.schema->All();

  TableParts split{.pin = transaction.store().presence().Pin(transaction.sequence())};
  uint64_t even_rows = table->RowCount() / std::max<int64_t>(wanted_parts, 1);
  for (const FragmentPtr& fragment : table->fragments) {
    uint64_t row_bytes = RowBytes(*fragment, fields);
    for (const Bitmap& rows :
         Divide(*fragment, fields, std::min(even_rows, kMaxPartBytes / row_bytes))) {
      description.fragment =
          Excerpt(*fragment, rows, fields)->Without(Bitmap::Range(0, fragment->rows()) - rows);
      split.parts.push_back({WithRelease(ToBytes(description)), static_cast<int64_t>(rows.size()),
                             static_cast<int64_t>(rows.size() * row_bytes)});
    }
  }
  for (const Field* field : description.schema->Computed()) {
    if (table->PendingCount(field->id) + table->FailedCount(field->id) > 0) {
      split.notices.push_back(MissingCellsNotice(*object, *field));
    }
  }
  return split;
}

// As a query, so that the rows come out just as the whole table's would.
std::vector<std::shared_ptr<arrow::RecordBatch>> ReadTablePart(std::string_view description) {
  auto part = FromBytes<Description>(WithoutRelease(description));
  ScratchDatabase scratch(part.storage, {});
  std::shared_ptr<Session> session = scratch.engine().Connect();
  session->Statement([&] { return session->Run("BEGIN"); });
  session->Statement([&] {
    session->client().UseSqlContext({.time_zone = part.time_zone});
    Transaction& transaction = session->transaction();
    ObjectPtr table = transaction.Put(
        {.kind = ObjectKind::kTable, .name = {kDefaultWorkspace, kDefaultCollection, "part"}});
    transaction.Edit(table->id, Operation::kCreate).Replace(part.schema, {part.fragment});
    return session->NoRows();
  });
  CursorPtr rows = session->Statement([&] { return session->Run("FROM part"); });
  std::vector<std::shared_ptr<arrow::RecordBatch>> batches;
  while (auto batch = rows->NextBatch()) batches.push_back(std::move(batch));
  return batches;
}

}  // namespace upwell::sql
