#pragma once

#include "sql/errors.h"

namespace upwell::sql {

// A sink whose result is one row, the count of rows that it changed. `Global::Finish()` gives that
// count; each thread's `Local` has `Add(chunk)` and `Flush()`.
template <typename Global, typename Local>
class CountingSink : public dd::PhysicalOperator {
 public:
  explicit CountingSink(dd::PhysicalPlan& plan)
      : dd::PhysicalOperator(plan, dd::PhysicalOperatorType::EXTENSION, {dd::LogicalType::BIGINT},
                             1) {}

  bool IsSink() const override { return true; }
  bool IsSource() const override { return true; }

  dd::SinkResultType Sink(dd::ExecutionContext& /*context*/, dd::DataChunk& chunk,
                          dd::OperatorSinkInput& input) const override {
    ForDuckDb([&] { input.local_state.Cast<Local>().Add(chunk); });
    return dd::SinkResultType::NEED_MORE_INPUT;
  }
  dd::SinkCombineResultType Combine(dd::ExecutionContext& /*context*/,
                                    dd::OperatorSinkCombineInput& input) const override {
    ForDuckDb([&] { input.local_state.Cast<Local>().Flush(); });
    return dd::SinkCombineResultType::FINISHED;
  }
  dd::SinkFinalizeType Finalize(dd::Pipeline& /*pipeline*/, dd::Event& /*event*/,
                                dd::ClientContext& /*context*/,
                                dd::OperatorSinkFinalizeInput& /*input*/) const override {
    count_ = ForDuckDb([&] { return global().Finish(); });
    return dd::SinkFinalizeType::READY;
  }

 protected:
  Global& global() const { return sink_state->template Cast<Global>(); }

  dd::SourceResultType GetDataInternal(dd::ExecutionContext& /*context*/, dd::DataChunk& chunk,
                                       dd::OperatorSourceInput& /*input*/) const override {
    chunk.data[0].Append(dd::Value::BIGINT(count_));
    chunk.SetChildCardinality(1);
    return dd::SourceResultType::FINISHED;
  }

 private:
  mutable int64_t count_ = 0;
};

}  // namespace upwell::sql
