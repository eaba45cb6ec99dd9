#pragma once

#include <optional>
#include <set>

#include "sql/catalog/table_entry.h"

namespace upwell::sql {

// One binding of a table in a plan.
struct TableScan : dd::FunctionData {
  TableScan(TableEntry& table, SnapshotPtr rows, Client& client)
      : entry(table),
        snapshot(std::move(rows)),
        reader(client.transaction().store().reader()),
        notices(client.statement().notices) {}

  // Null if `get` reads anything else.
  static TableScan* Of(const dd::LogicalGet& get) {
    return dynamic_cast<TableScan*>(get.bind_data.get());
  }

  dd::unique_ptr<dd::FunctionData> Copy() const override { return dd::make_uniq<TableScan>(*this); }
  bool Equals(const dd::FunctionData& other) const override { return this == &other; }
  bool SupportStatementCache() const override { return false; }

  // The column's field, if it is computed and its missing cells call for a notice.
  const Field* UnhandledComputed(dd::column_t column) const;
  void GiveNotice(const Field& field) const;
  uint64_t RowCount() const;

  TableEntry& entry;
  SnapshotPtr snapshot;
  // If set, the only positions to read, for each fragment.
  std::shared_ptr<const std::vector<Bitmap>> only;
  const CellReader& reader;
  std::shared_ptr<Notices> notices;
  // Computed columns whose missing cells the statement deals with, so that they need no notice.
  std::set<FieldId> handled;
};

// Whether the field is computed, and a live cell of the span is pending or failed.
bool HasMissingCells(const Fragment& fragment, const Field& field, Span span);
std::string MissingCellsNotice(const Object& table, const Field& field);

dd::TableFunction TableScanFunction();

}  // namespace upwell::sql
