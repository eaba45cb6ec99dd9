#include <arrow/array.h>
#include <arrow/c/bridge.h>
#include <arrow/table.h>

#include <duckdb/execution/operator/projection/physical_projection.hpp>
#include <duckdb/execution/operator/scan/physical_table_scan.hpp>
#include <set>

#include "sql/convert/types.h"
#include "sql/errors.h"
#include "sql/scan/arrow_slices.h"
#include "sql/scan/functions.h"
#include "storage/arrow_status.h"

namespace upwell::sql {
namespace {

struct Factory : dd::ArrowScanFactory {
  explicit Factory(ArrowSource data) : source(std::move(data)) {}

  std::shared_ptr<arrow::Schema> schema() const {
    return ReadableSchema(*(source.table ? source.table->schema() : source.stream->schema()));
  }
  std::shared_ptr<arrow::RecordBatchReader> Open(std::vector<int> columns) const {
    return ReadSlices(
        source.table ? std::make_shared<arrow::TableBatchReader>(source.table) : source.stream,
        std::move(columns));
  }

  void GetSchema(ArrowSchema& out) override { Check(arrow::ExportSchema(*schema(), &out)); }
  dd::unique_ptr<dd::ArrowArrayStreamWrapper> ProduceStream(
      dd::ArrowStreamParameters& parameters) override {
    std::map<dd::idx_t, dd::idx_t> in_order(parameters.projected_columns.filter_to_col.begin(),
                                            parameters.projected_columns.filter_to_col.end());
    std::vector<int> columns;
    columns.reserve(in_order.size());
    for (const auto& entry : in_order) columns.push_back(static_cast<int>(entry.second));
    auto stream = dd::make_uniq<dd::ArrowArrayStreamWrapper>();
    Check(arrow::ExportRecordBatchReader(Open(columns), &stream->arrow_array_stream));
    return stream;
  }

  ArrowSource source;
};

// DuckDB's own scan, but for filters, which it would leave to the source to apply.
struct ArrowScan : dd::ArrowTableFunction {
  static dd::TableFunction Make() {
    dd::TableFunction function(kArrowScanName, {}, ArrowScanFunction, ArrowScanBind,
                               ArrowScanInitGlobal, ArrowScanInitLocal);
    function.projection_pushdown = true;
    function.verify_serialization = false;
    function.get_partition_data = ArrowGetPartitionData;
    function.cardinality = [](dd::ClientContext&, const dd::FunctionData* data) {
      const auto& factory = *data->Cast<dd::ArrowScanFunctionData>().factory;
      const std::shared_ptr<arrow::Table>& table = factory.Cast<Factory>().source.table;
      return table ? dd::make_uniq<dd::NodeStatistics>(table->num_rows())
                   : dd::make_uniq<dd::NodeStatistics>();
    };
    return function;
  }
};

bool IsStoredAsIs(const TypePtr& given, const dd::LogicalType& type) {
  // Other types with these layouts mean something else in DuckDB.
  bool is_plain = type.IsIntegral() || type.IsFloating() || type.IsTemporal() ||
                  type.id() == dd::LogicalTypeId::BOOLEAN || type == dd::LogicalType::VARCHAR ||
                  type == dd::LogicalType::BLOB;
  return is_plain && given->id() != arrow::Type::FIXED_SIZE_BINARY &&
         WithLargeOffsets(Nulls(given, 0))->type()->Equals(StorageTypeOf(type));
}

BatchReader ReadAsStored(const ArrowSource& source, const std::vector<int>& fields) {
  return [slices = Factory(source).Open(fields)] {
    arrow::Result<std::shared_ptr<arrow::RecordBatch>> slice = slices->Next();
    if (!slice.ok()) throw DataError("Could not read the data: " + slice.status().message());
    Batch batch = *slice ? (*slice)->columns() : Batch();
    for (ArrayPtr& column : batch) column = WithLargeOffsets(column);
    return batch;
  };
}

}  // namespace

BatchSource DirectArrowSource(const dd::PhysicalOperator& rows, std::vector<dd::idx_t> columns) {
  if (rows.type == dd::PhysicalOperatorType::PROJECTION) {
    for (dd::idx_t& column : columns) {
      const dd::Expression& value = *rows.Cast<dd::PhysicalProjection>().select_list[column];
      if (value.GetExpressionClass() != dd::ExpressionClass::BOUND_REF) return nullptr;
      column = value.Cast<dd::BoundReferenceExpression>().Index();
    }
    return DirectArrowSource(rows.children[0], std::move(columns));
  }
  if (rows.type != dd::PhysicalOperatorType::TABLE_SCAN) return nullptr;
  const auto& scan = rows.Cast<dd::PhysicalTableScan>();
  if (Text(scan.function.GetName()) != kArrowScanName) return nullptr;
  const auto& data = scan.bind_data->Cast<dd::ArrowScanFunctionData>();
  Factory factory(data.factory->Cast<Factory>().source);
  std::shared_ptr<arrow::Schema> schema = factory.schema();
  std::vector<int> fields;
  for (dd::idx_t column : columns) {
    const dd::ColumnIndex& read =
        scan.column_ids[scan.projection_ids.empty() ? column : scan.projection_ids[column]];
    if (read.IsVirtualColumn()) return nullptr;
    fields.push_back(static_cast<int>(read.GetPrimaryIndex()));
    if (!IsStoredAsIs(schema->field(fields.back())->type(), scan.types[column])) return nullptr;
  }
  // A batch keeps its unused columns in memory too, where nothing would count them.
  if (std::ssize(std::set(fields.begin(), fields.end())) < schema->num_fields()) return nullptr;
  return [source = factory.source, fields] { return ReadAsStored(source, fields); };
}

dd::TableFunction ArrowScanFunction() { return ArrowScan::Make(); }

dd::shared_ptr<dd::TableFunctionInfo> MakeArrowScanInfo(const ArrowSource& source) {
  return dd::make_shared_ptr<Factory>(source);
}

}  // namespace upwell::sql
