#include <arrow/array.h>

#include <duckdb/execution/operator/scan/physical_empty_result.hpp>
#include <map>
#include <mutex>
#include <numeric>

#include "sql/catalog/table_entry.h"
#include "sql/convert/column_builder.h"
#include "sql/scan/functions.h"
#include "sql/statements/objects.h"
#include "sql/write/counting_sink.h"
#include "sql/write/sinks.h"

namespace upwell::sql {
namespace {

// Puts the threads' batches back into the order of the source, and writes them as they fall due.
class InsertState : public dd::GlobalSinkState {
 public:
  InsertState(Client& client, ObjectId table, Operation operation, const BatchSource& direct)
      : transaction_(client.transaction()),
        monitor_(client.monitor()),
        direct_(direct ? direct() : nullptr),
        table_(table),
        operation_(operation),
        schema_(transaction_.Table(table)->schema),
        writer_(transaction_.Files(table), schema_->Plain()) {}

  // No batch before `oldest_open` can grow any more.
  void Add(dd::idx_t batch_index, Batch rows, dd::idx_t oldest_open) {
    std::scoped_lock guard(mutex_);
    if (!rows.empty()) waiting_.emplace(batch_index, std::move(rows));
    while (!waiting_.empty() && waiting_.begin()->first <= oldest_open) {
      Batch due = std::move(waiting_.extract(waiting_.begin()).mapped());
      count_ += due.front()->length();
      writer_.Add({std::move(due)});
    }
  }

  int64_t Finish() {
    for (Batch rows; direct_ && !(rows = direct_()).empty(); monitor_.Check()) Add(0, rows, 0);
    Add(0, {}, UINT64_MAX);
    transaction_.Edit(table_, operation_).Insert(writer_.Finish());
    return count_;
  }

 private:
  Transaction& transaction_;
  Monitor& monitor_;
  BatchReader direct_;
  ObjectId table_;
  Operation operation_;
  SchemaPtr schema_;
  std::mutex mutex_;
  std::multimap<dd::idx_t, Batch> waiting_;
  FragmentWriter writer_;
  int64_t count_ = 0;
};

class InsertThread : public dd::LocalSinkState {
 public:
  InsertThread(InsertState& global, const Types& types, std::vector<dd::idx_t> columns)
      : global_(global), rows_(types, std::move(columns)) {}

  void Add(dd::DataChunk& chunk) {
    batch_index_ = IndexOr0(partition_info.batch_index);
    rows_.Append(chunk);
    if (rows_.IsFull()) Flush();
  }
  void Flush() {
    global_.Add(batch_index_, rows_.rows() > 0 ? rows_.Finish() : Batch(),
                IndexOr0(partition_info.min_batch_index));
  }

 private:
  static dd::idx_t IndexOr0(dd::optional_idx index) {
    return index.IsValid() ? index.GetIndex() : 0;
  }

  InsertState& global_;
  BatchBuilder rows_;
  dd::idx_t batch_index_ = 0;
};

class InsertSink : public CountingSink<InsertState, InsertThread> {
 public:
  // `columns` are those of the input that are stored.
  InsertSink(dd::PhysicalPlan& plan, dd::ClientContext& context, dd::PhysicalOperator& rows,
             std::vector<dd::idx_t> columns)
      : CountingSink(plan),
        columns_(std::move(columns)),
        direct_(DirectArrowSource(rows, columns_)) {
    children.push_back(direct_ ? plan.Make<dd::PhysicalEmptyResult>(rows.types, 0) : rows);
    keeps_order_ = dd::PhysicalPlanGenerator::PreserveInsertionOrder(context, children[0]);
    has_batch_index_ = dd::PhysicalPlanGenerator::UseBatchIndex(context, children[0]);
  }

  // One of these two is set.
  ObjectPtr table;
  dd::unique_ptr<dd::BoundCreateTableInfo> new_table;

  std::string GetName() const override { return table ? "UPWELL_INSERT" : "UPWELL_CREATE_TABLE"; }
  bool ParallelSink() const override { return !keeps_order_ || has_batch_index_; }
  bool SinkOrderDependent() const override { return true; }
  dd::OperatorPartitionInfo RequiredPartitionInfo() const override {
    return dd::OperatorPartitionInfo(keeps_order_ && has_batch_index_);
  }

  dd::unique_ptr<dd::GlobalSinkState> GetGlobalSinkState(
      dd::ClientContext& context) const override {
    return ForDuckDb([&] {
      Client& client = Client::Of(context);
      return dd::make_uniq<InsertState>(client,
                                        table ? table->id : CreateTable(client, *new_table)->id,
                                        table ? Operation::kInsert : Operation::kCreate, direct_);
    });
  }
  dd::unique_ptr<dd::LocalSinkState> GetLocalSinkState(
      dd::ExecutionContext& /*context*/) const override {
    return dd::make_uniq<InsertThread>(global(), children[0].get().types, columns_);
  }
  dd::SinkNextBatchType NextBatch(dd::ExecutionContext& /*context*/,
                                  dd::OperatorSinkNextBatchInput& input) const override {
    ForDuckDb([&] { input.local_state.Cast<InsertThread>().Flush(); });
    return dd::SinkNextBatchType::READY;
  }

 private:
  std::vector<dd::idx_t> columns_;
  // If set, all the rows come from here.
  BatchSource direct_;
  bool keeps_order_;
  bool has_batch_index_;
};

}  // namespace

dd::PhysicalOperator& PlanCreateTableSink(dd::ClientContext& context,
                                          dd::PhysicalPlanGenerator& planner,
                                          dd::LogicalCreateTable& op, dd::PhysicalOperator& rows) {
  std::vector<dd::idx_t> all(rows.types.size());
  std::iota(all.begin(), all.end(), 0);
  auto& sink = planner.Make<InsertSink>(context, rows, all).Cast<InsertSink>();
  sink.new_table = std::move(op.info);
  return sink;
}

dd::PhysicalOperator& PlanInsertSink(dd::ClientContext& context, dd::PhysicalPlanGenerator& planner,
                                     dd::LogicalInsert& op, dd::PhysicalOperator& rows) {
  const TableEntry& table = *AsUpwellTable(&op.table);
  auto& sink = planner.Make<InsertSink>(context, rows, table.PlainColumns()).Cast<InsertSink>();
  sink.table = table.shape().object;
  return sink;
}

}  // namespace upwell::sql
