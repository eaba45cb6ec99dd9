#include "sql/convert/exchange.h"

#include <arrow/array.h>
#include <arrow/array/concatenate.h>
#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>

#include <duckdb/common/type_visitor.hpp>

#include "base/row_search.h"
#include "sql/convert/arrow_limits.h"
#include "sql/convert/column_builder.h"
#include "sql/convert/column_view.h"
#include "sql/convert/types.h"
#include "sql/errors.h"
#include "storage/arrow_status.h"

namespace upwell::sql {
namespace {

using Id = dd::LogicalTypeId;

bool IsStoredAsExchanged(const dd::LogicalType& type) {
  constexpr std::array kIds = {Id::BOOLEAN, Id::TINYINT,  Id::SMALLINT,  Id::INTEGER,
                               Id::BIGINT,  Id::UTINYINT, Id::USMALLINT, Id::UINTEGER,
                               Id::UBIGINT, Id::FLOAT,    Id::DOUBLE,    Id::VARCHAR,
                               Id::BLOB,    Id::DATE,     Id::TIMESTAMP, Id::TIMESTAMP_TZ};
  return !type.HasAlias() && std::ranges::count(kIds, type.id()) > 0;
}

dd::LogicalType PassedAs(const dd::LogicalType& type) {
  static constexpr std::array kAsText = {Id::VARCHAR, Id::ENUM, Id::UUID,   Id::UHUGEINT,
                                         Id::BIGNUM,  Id::BIT,  Id::TIME_TZ};
  return dd::TypeVisitor::VisitReplace(type, [](const dd::LogicalType& part) {
    return std::ranges::count(kAsText, part.id()) > 0 ? dd::LogicalType(Id::VARCHAR) : part;
  });
}

}  // namespace

Exchange::Exchange(dd::ClientContext& context, const dd::LogicalType& type)
    : context_(context),
      type_(type),
      passed_type_(PassedAs(type)),
      arrow_type_(StorageTypeOf(type)) {
  if (!arrow_type_) Refuse("A function cannot be passed a ", type.ToString(), ". CAST it.");
  if (IsStoredAsExchanged(type)) return;
  properties_.arrow_offset_size = dd::ArrowOffsetSize::LARGE;
  properties_.client_context = context;
  ArrowSchema schema{};
  dd::ArrowConverter::ToArrowSchema(&schema, {passed_type_}, {"value"}, properties_);
  arrow_type_ = Unwrap(arrow::ImportSchema(&schema))->field(0)->type();
}

ArrayPtr Exchange::Export(const ArrayPtr& stored) const {
  if (IsStoredAsExchanged(type_)) return WithoutDictionary(stored);
  dd::ArrowAppender appender({passed_type_}, stored->length(), properties_, {});
  dd::DataChunk passed;
  passed.Initialize(dd::Allocator::DefaultAllocator(), {passed_type_});
  ForEachChunk({stored}, stored->length(), {type_}, [&](dd::DataChunk& chunk, int64_t /*first*/) {
    passed.Reset();
    dd::VectorOperations::Cast(context_, chunk.data[0], passed.data[0], chunk.size());
    passed.SetChildCardinality(chunk.size());
    RequireArrowCanHold(passed);
    appender.Append(passed, 0, chunk.size(), chunk.size());
  });
  ArrowArray array = appender.Finalize();
  auto schema = arrow::schema({arrow::field("value", arrow_type_)});
  return Unwrap(arrow::ImportRecordBatch(&array, schema))->column(0);
}

Failures Exchange::FindUnfit(const ArrayPtr& stored) const {
  Failures failures;
  if (!HasArrowLimits(passed_type_)) return failures;
  auto attempt = [&](int64_t first, int64_t count) {
    return CatchFaultOfRow([&] { Export(stored->Slice(first, count)); });
  };
  TryDownToRows(0, stored->length(), attempt,
                [&](int64_t row, std::string message) { failures[row] = std::move(message); });
  return failures;
}

CellResults Exchange::Import(const std::vector<ArrayPtr>& parts) const {
  ArrayPtr values = Combine(parts);
  if (IsStoredAsExchanged(type_)) return {values};
  ColumnBuilder builder(type_);
  Failures failures;
  auto attempt = [&](int64_t first, int64_t count) {
    return CatchFaultOfRow([&] { AppendImported(values->Slice(first, count), builder); });
  };
  for (int64_t first = 0; first < values->length(); first += STANDARD_VECTOR_SIZE) {
    int64_t count = std::min<int64_t>(STANDARD_VECTOR_SIZE, values->length() - first);
    TryDownToRows(first, count, attempt, [&](int64_t row, std::string message) {
      failures[row] = std::move(message);
      builder.Append(dd::Vector(dd::Value(type_), dd::count_t(1)), 1);
    });
  }
  return {builder.Finish(), std::move(failures)};
}

void Exchange::AppendImported(const ArrayPtr& slice, ColumnBuilder& builder) const {
  // A copy, so that the offsets of nested arrays start from zero.
  ArrayPtr values = slice->offset() == 0 ? slice : Unwrap(arrow::Concatenate({slice}));
  auto batch = arrow::RecordBatch::Make(arrow::schema({arrow::field("value", arrow_type_)}),
                                        values->length(), {values});
  dd::ArrowSchemaWrapper schema;
  auto array = dd::make_uniq<dd::ArrowArrayWrapper>();
  Check(arrow::ExportRecordBatch(*batch, &array->arrow_array, &schema.arrow_schema));
  dd::ArrowTableSchema table;
  dd::ArrowTableFunction::PopulateArrowTableSchema(context_, table, schema.arrow_schema);
  dd::ArrowScanLocalState scan(std::move(array), context_);
  scan.column_ids = {0};

  dd::idx_t count = values->length();
  dd::DataChunk chunk;
  chunk.Initialize(dd::Allocator::DefaultAllocator(), table.GetTypes());
  chunk.SetChildCardinality(count);
  dd::ArrowTableFunction::ArrowToDuckDB(scan, table.GetColumns(), chunk);
  dd::Vector cast(type_, count);
  dd::VectorOperations::Cast(context_, chunk.data[0], cast, count);
  dd::FlatVector::SetSize(cast, count);
  builder.Append(cast, count);
}

}  // namespace upwell::sql
