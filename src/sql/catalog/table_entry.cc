#include "sql/catalog/table_entry.h"

#include "sql/engine.h"
#include "sql/errors.h"
#include "sql/plan/assignments.h"
#include "sql/scan/table_scan.h"

namespace upwell::sql {

std::string StateColumnName(size_t column) { return Concat("__upwell_state_", column); }

void RefuseWritingComputed(const Field& field) {
  Refuse("Column \"", field.name, "\" is computed, so it cannot be written. Change its inputs.");
}

void RequireTable(const Object& object, std::string_view statement) {
  if (object.kind == ObjectKind::kTable) return;
  Refuse(statement, " needs a table, and ", object.name.ToString(), " is a ", KindName(object.kind),
         ": its rows come from its query",
         object.HasRows() ? ", through REFRESH MATERIALIZED VIEW." : ".");
}

std::unique_ptr<TableEntry> TableEntry::Make(Client& client, dd::SchemaCatalogEntry& collection,
                                             Shape shape) {
  dd::CreateTableInfo info(collection, dd::Identifier(shape.name.name));
  for (const NamedField& named : shape.columns) {
    const Field& field = shape.schema->Get(named.id);
    dd::ColumnDefinition column(dd::Identifier(named.name),
                                client.engine().TypeOf(client.context(), field.sql_type));
    if (!field.default_sql.empty()) {
      column.SetDefaultValue(dd::Parser(client.context()).ParseSingleExpression(field.default_sql));
    }
    if (field.computation) column.SetComment("Computed as " + field.computation->expression);
    if (field.not_null) {
      info.constraints.push_back(dd::make_uniq<dd::NotNullConstraint>(
          dd::LogicalIndex(info.columns.LogicalColumnCount())));
    }
    info.columns.AddColumn(std::move(column));
  }
  return std::make_unique<TableEntry>(client, collection, info, std::move(shape));
}

TableEntry::TableEntry(Client& client, dd::SchemaCatalogEntry& collection,
                       dd::CreateTableInfo& info, Shape shape)
    : dd::TableCatalogEntry(collection.catalog, collection, info),
      client_(client),
      shape_(std::move(shape)),
      columns_(std::move(info.columns)) {
  for (const NamedField& named : shape_.columns) fields_.push_back(&shape_.schema->Get(named.id));
}

std::vector<dd::idx_t> TableEntry::PlainColumns() const {
  std::vector<dd::idx_t> plain;
  for (dd::idx_t column = 0; column < fields_.size(); ++column) {
    if (!fields_[column]->computation) plain.push_back(column);
  }
  return plain;
}

void TableEntry::RequireWritable(std::string_view statement) const {
  client_.access().Require(Role::kWriter, object());
  RequireTable(object(), statement);
  if (shape_.old_version) Refuse(statement, " cannot change an old version. Use RESTORE TABLE.");
  auto written = client_.context().ActiveTransaction().ModifiedDatabase();
  if (written && written->GetName() != catalog.GetName()) {
    Refuse("A transaction writes to one workspace, and this one has written to ",
           Text(written->GetName()), ".");
  }
  client_.transaction().store().catalog().RequireWritable();
}

dd::TableFunction TableEntry::GetScanFunction(dd::ClientContext& /*context*/,
                                              dd::unique_ptr<dd::FunctionData>& bind_data) {
  return ForDuckDb([&] {
    SnapshotPtr snapshot =
        shape_.old_version ? shape_.old_version : client_.transaction().Table(object().id);
    bind_data = dd::make_uniq<TableScan>(*this, std::move(snapshot), client_);
    return TableScanFunction();
  });
}

dd::TableStorageInfo TableEntry::GetStorageInfo(dd::ClientContext& /*context*/) {
  dd::TableStorageInfo info;
  info.cardinality =
      ForDuckDb([&] { return client_.transaction().Table(object().id)->RowCount(); });
  return info;
}

dd::virtual_column_map_t TableEntry::GetVirtualColumns() const {
  dd::virtual_column_map_t columns = {
      {dd::COLUMN_IDENTIFIER_ROW_ID, {"rowid", dd::LogicalType::BIGINT}},
      {dd::COLUMN_IDENTIFIER_EMPTY, {"", dd::LogicalType::BOOLEAN}},
      {kRowIdColumn, {"_row_id", dd::LogicalType::BIGINT}},
      {kOwnRowIdColumn, {"__upwell_row_id", dd::LogicalType::BIGINT}},
      {kAddressColumn, {"__upwell_address", dd::LogicalType::BIGINT}}};
  for (size_t i = 0; i < fields_.size(); ++i) {
    if (!fields_[i]->computation) continue;
    columns[kFirstStateColumn + i] = {dd::Identifier(StateColumnName(i)),
                                      dd::LogicalType::UTINYINT};
  }
  return columns;
}

dd::LogicalType TableEntry::GetExpectedTypeForInsert(const dd::ColumnDefinition& column) const {
  // With no type to aim for, the binder leaves the value's own type to be judged.
  return client_.statement().judges_assignments ? dd::LogicalType::INVALID : column.Type();
}

void TableEntry::BindUpdateConstraints(dd::Binder& /*binder*/, dd::LogicalGet& /*get*/,
                                       dd::LogicalProjection& values, dd::LogicalUpdate& update,
                                       dd::ClientContext& context) {
  update.update_is_del_and_insert = false;
  ForDuckDb([&] { JudgeAssignments(context, *this, values, update); });
}

}  // namespace upwell::sql
