#pragma once

#include "sql/client.h"

namespace upwell::sql {

// The virtual columns of every table, beside DuckDB's own rowid.
inline constexpr dd::column_t kAddressColumn = dd::column_t{1} << 63U;
inline constexpr dd::column_t kRowIdColumn = kAddressColumn + 1;
// The row id again, under a name that no column of the user's can hide.
inline constexpr dd::column_t kOwnRowIdColumn = kAddressColumn + 2;
// Plus the index of a computed column: that column's CellState.
inline constexpr dd::column_t kFirstStateColumn = kAddressColumn + 16;

enum class CellState : uint8_t { kPending, kFresh, kFailed };

std::string StateColumnName(size_t column);

// A table or materialized view as DuckDB's binder sees it.
class TableEntry : public dd::TableCatalogEntry {
 public:
  struct Shape {
    ObjectPtr object;
    SchemaPtr schema;
    ObjectName name;  // As the query calls it.
    std::vector<NamedField> columns;
    SnapshotPtr old_version;  // Set for time travel.
  };

  static std::unique_ptr<TableEntry> Make(Client& client, dd::SchemaCatalogEntry& collection,
                                          Shape shape);
  TableEntry(Client& client, dd::SchemaCatalogEntry& collection, dd::CreateTableInfo& info,
             Shape shape);

  const Shape& shape() const { return shape_; }
  const Object& object() const { return *shape_.object; }
  // By DuckDB's column index.
  const Fields& fields() const { return fields_; }
  std::vector<dd::idx_t> PlainColumns() const;
  // Throws unless it is a table whose newest version is meant.
  void RequireWritable(std::string_view statement) const;

  const dd::ColumnList& GetColumns() const override { return columns_; }
  dd::unique_ptr<dd::BaseStatistics> GetStatistics(dd::ClientContext& /*context*/,
                                                   dd::column_t /*column*/) override {
    return nullptr;
  }
  dd::TableFunction GetScanFunction(dd::ClientContext& context,
                                    dd::unique_ptr<dd::FunctionData>& bind_data) override;
  dd::TableStorageInfo GetStorageInfo(dd::ClientContext& context) override;
  dd::virtual_column_map_t GetVirtualColumns() const override;
  dd::vector<dd::column_t> GetRowIdColumns() const override { return {kAddressColumn}; }
  dd::LogicalType GetExpectedTypeForInsert(const dd::ColumnDefinition& column) const override;
  void BindUpdateConstraints(dd::Binder& binder, dd::LogicalGet& get, dd::LogicalProjection& values,
                             dd::LogicalUpdate& update, dd::ClientContext& context) override;

 private:
  Client& client_;
  Shape shape_;
  Fields fields_;
  dd::ColumnList columns_;
};

// Null if the table is one of DuckDB's own.
inline const TableEntry* AsUpwellTable(const dd::CatalogEntry* entry) {
  return dynamic_cast<const TableEntry*>(entry);
}

[[noreturn]] void RefuseWritingComputed(const Field& field);
void RequireTable(const Object& object, std::string_view statement);

}  // namespace upwell::sql
