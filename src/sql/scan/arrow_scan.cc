#include <arrow/c/bridge.h>
#include <arrow/table.h>

#include <mutex>

#include "sql/errors.h"
#include "sql/scan/functions.h"
#include "storage/arrow_status.h"

namespace upwell::sql {
namespace {

constexpr int64_t kSliceRows = 64 << 10;

// The wanted columns of a stream, in slices small enough to share between threads.
class Slices : public arrow::RecordBatchReader {
 public:
  Slices(std::shared_ptr<arrow::RecordBatchReader> input, std::vector<int> columns)
      : input_(std::move(input)), columns_(std::move(columns)) {}

  std::shared_ptr<arrow::Schema> schema() const override {
    arrow::FieldVector fields;
    for (int column : columns_) fields.push_back(input_->schema()->field(column));
    return arrow::schema(fields);
  }
  arrow::Status ReadNext(std::shared_ptr<arrow::RecordBatch>* slice) override {
    while (!batch_ || offset_ >= batch_->num_rows()) {
      offset_ = 0;
      ARROW_RETURN_NOT_OK(input_->ReadNext(&batch_));
      *slice = nullptr;
      if (!batch_) return arrow::Status::OK();
    }
    ARROW_ASSIGN_OR_RAISE(*slice, batch_->Slice(offset_, kSliceRows)->SelectColumns(columns_));
    offset_ += kSliceRows;
    return arrow::Status::OK();
  }

 private:
  std::shared_ptr<arrow::RecordBatchReader> input_;
  std::vector<int> columns_;
  std::shared_ptr<arrow::RecordBatch> batch_;
  int64_t offset_ = 0;
};

struct Factory : dd::ArrowScanFactory {
  explicit Factory(ArrowSource data) : source(std::move(data)) {}

  void GetSchema(ArrowSchema& schema) override {
    Check(arrow::ExportSchema(source.table ? *source.table->schema() : *source.stream->schema(),
                              &schema));
  }
  dd::unique_ptr<dd::ArrowArrayStreamWrapper> ProduceStream(
      dd::ArrowStreamParameters& parameters) override {
    std::map<dd::idx_t, dd::idx_t> in_order(parameters.projected_columns.filter_to_col.begin(),
                                            parameters.projected_columns.filter_to_col.end());
    std::vector<int> columns;
    columns.reserve(in_order.size());
    for (const auto& entry : in_order) columns.push_back(static_cast<int>(entry.second));
    auto input =
        source.table ? std::make_shared<arrow::TableBatchReader>(source.table) : source.stream;
    auto stream = dd::make_uniq<dd::ArrowArrayStreamWrapper>();
    Check(arrow::ExportRecordBatchReader(std::make_shared<Slices>(input, columns),
                                         &stream->arrow_array_stream));
    return stream;
  }

  ArrowSource source;
};

// DuckDB's own scan, but for filters, which it would leave to the source to apply.
struct ArrowScan : dd::ArrowTableFunction {
  static dd::TableFunction Make() {
    dd::TableFunction function("upwell_arrow", {}, ArrowScanFunction, ArrowScanBind,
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

}  // namespace

dd::TableFunction ArrowScanFunction() { return ArrowScan::Make(); }

dd::shared_ptr<dd::TableFunctionInfo> MakeArrowScanInfo(const ArrowSource& source) {
  return dd::make_shared_ptr<Factory>(source);
}

}  // namespace upwell::sql
