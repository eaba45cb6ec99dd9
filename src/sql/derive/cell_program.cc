#include "sql/derive/cell_program.h"

#include <arrow/array.h>

#include <atomic>
#include <chrono>
#include <duckdb/planner/expression/bound_operator_expression.hpp>

#include "base/row_search.h"
#include "sql/convert/column_builder.h"
#include "sql/convert/column_view.h"
#include "sql/convert/types.h"
#include "sql/derive/python_function.h"
#include "sql/engine.h"
#include "sql/errors.h"
#include "sql/plan/walk.h"

namespace upwell::sql {
namespace {

// One SQL expression over one batch.
class SqlRun {
 public:
  SqlRun(dd::ClientContext& context, const dd::Expression& expression, Failures& failures)
      : executor_(context, expression), values_(expression.GetReturnType()), failures_(failures) {
    output_.Initialize(dd::Allocator::DefaultAllocator(), {expression.GetReturnType()});
  }

  void Evaluate(dd::DataChunk& chunk, int64_t first) {
    auto rows = static_cast<int64_t>(chunk.size());
    auto attempt = [&](int64_t begin, int64_t count) {
      if (count == rows) return TryToAppend(chunk);
      dd::DataChunk part;
      if (chunk.ColumnCount() > 0) part.InitializeEmpty(chunk.GetTypes());
      part.Slice(chunk, dd::SelectionVector(begin, count), count);
      return TryToAppend(part);
    };
    TryDownToRows(0, rows, attempt, [&](int64_t row, const std::string& message) {
      failures_.try_emplace(first + row, message);
      values_.Append(dd::Vector(dd::Value(output_.data[0].GetType()), dd::count_t(1)), 1);
    });
  }

  ArrayPtr Finish() { return values_.Finish(); }

 private:
  std::optional<std::string> TryToAppend(dd::DataChunk& chunk) {
    output_.Reset();
    return CatchFaultOfRow([&] {
      executor_.Execute(chunk, output_);
      values_.Append(output_.data[0], chunk.size());
    });
  }

  dd::ExpressionExecutor executor_;
  ColumnBuilder values_;
  dd::DataChunk output_;
  Failures& failures_;
};

ExpressionPtr Constant(dd::Value value) {
  return dd::make_uniq<dd::BoundConstantExpression>(std::move(value));
}

ExpressionPtr Case(ExpressionPtr when, ExpressionPtr then, ExpressionPtr otherwise) {
  return dd::make_uniq<dd::BoundCaseExpression>(std::move(when), std::move(then),
                                                std::move(otherwise));
}

// The rows that pass `guard`, if there is one, and for which `test` is true, or else is not.
ExpressionPtr Narrow(const ExpressionPtr& guard, ExpressionPtr test, bool holds) {
  auto truth = [](bool value) { return Constant(dd::Value::BOOLEAN(value)); };
  ExpressionPtr passes = Case(std::move(test), truth(holds), truth(!holds));
  return guard ? Case(guard->Copy(), std::move(passes), truth(false)) : std::move(passes);
}

// Calls of Python functions are taken out of the expression and made first, each adding a column.
// So a call takes a whole batch, and is never repeated because of an error elsewhere.
class CellProgram : public CellFunction {
 public:
  CellProgram(std::shared_ptr<Client> client, ExpressionPtr expression, Types input_types)
      : client_(std::move(client)),
        expression_(std::move(expression)),
        types_(std::move(input_types)) {
    TakeOutCalls(expression_, nullptr);
    // A call inside TRY or a lambda stays in the expression, and looks for its monitor here.
    client_->UseMonitor(idle_monitor_);
    NoteCallsIn(*expression_);
    for (const Stage& stage : stages_) {
      functions_.push_back(&stage.call.function());
      may_skip_calls_ |= stage.guard != nullptr;
      if (stage.guard) NoteCallsIn(*stage.guard);
      for (const ExpressionPtr& argument : stage.arguments) NoteCallsIn(*argument);
    }
  }

  uint32_t BatchRows() const override {
    uint32_t rows = UINT32_MAX;
    for (const FunctionSpec* function : functions_) {
      rows = std::min(rows, client_->engine().workers().BatchRows(*function) * stretch_);
    }
    return rows;
  }

  CellResults Compute(const Batch& inputs, uint32_t rows, std::optional<Duration> row_timeout,
                      Monitor& monitor) override {
    auto start = std::chrono::steady_clock::now();
    Work work{inputs, rows, row_timeout, monitor};
    ArrayPtr values = FromDuckDb([&] {
      for (const Stage& stage : stages_) work.columns.push_back(RunStage(stage, work));
      return Evaluate(*expression_, work);
    });
    if (!stages_.empty() && !work.failures.empty()) values = NullExcept(values, SoundRows(work));
    if (may_skip_calls_) AdjustStretch(std::chrono::steady_clock::now() - start);
    return {values, std::move(work.failures)};
  }

 private:
  struct Stage {
    PythonCall call;
    ExpressionPtr guard;  // Null if every row makes the call.
    Expressions arguments;
  };
  struct Work {
    Batch columns;
    uint32_t rows;
    std::optional<Duration> row_timeout;
    Monitor& monitor;
    Failures failures;
  };

  void NoteCallsIn(const dd::Expression& expression) {
    ForEachCall(expression, [&](const dd::Expression& call) {
      if (const FunctionSpec* function = PythonCall::CalledBy(call)) {
        functions_.push_back(function);
        may_skip_calls_ = true;
      }
    });
  }

  // A function that few rows reach sees only small batches, and so never asks for larger ones.
  void AdjustStretch(std::chrono::steady_clock::duration taken) {
    constexpr uint32_t kMaxStretch = 256;
    if (taken < std::chrono::milliseconds(25)) stretch_ = std::min(2 * stretch_, kMaxStretch);
    if (taken > std::chrono::milliseconds(500)) stretch_ = 1;
  }

  void TakeOutCalls(ExpressionPtr& slot, const ExpressionPtr& guard) {
    ExpressionPtr rest = guard ? guard->Copy() : nullptr;
    dd::ExpressionType type = slot->GetExpressionType();
    if (type == dd::ExpressionType::CASE_EXPR) {
      auto& choice = slot->Cast<dd::BoundCaseExpression>();
      for (dd::BoundCaseCheck& check : choice.CaseChecksMutable()) {
        TakeOutCalls(check.when_expr, rest);
        TakeOutCalls(check.then_expr, Narrow(rest, check.when_expr->Copy(), true));
        rest = Narrow(rest, check.when_expr->Copy(), false);
      }
      TakeOutCalls(choice.ElseMutable(), rest);
    } else if (type == dd::ExpressionType::OPERATOR_COALESCE) {
      for (ExpressionPtr& child : slot->Cast<dd::BoundOperatorExpression>().GetChildrenMutable()) {
        TakeOutCalls(child, rest);
        auto is_null = dd::make_uniq<dd::BoundOperatorExpression>(
            dd::ExpressionType::OPERATOR_IS_NULL, dd::LogicalType::BOOLEAN);
        is_null->GetChildrenMutable().push_back(child->Copy());
        rest = Narrow(rest, std::move(is_null), true);
      }
    } else if (type != dd::ExpressionType::OPERATOR_TRY) {
      dd::ExpressionIterator::EnumerateChildren(
          *slot, [&](ExpressionPtr& child) { TakeOutCalls(child, guard); });
      if (PythonCall::CalledBy(*slot) == nullptr) return;
      size_t column = AddStage(slot->Cast<dd::BoundFunctionExpression>(), std::move(rest));
      slot = dd::make_uniq<dd::BoundReferenceExpression>(types_[column], column);
    }
  }

  // Returns the column that will hold the results.
  size_t AddStage(const dd::BoundFunctionExpression& call, ExpressionPtr guard) {
    Stage stage{PythonCall(client_->context(), call), std::move(guard)};
    for (const ExpressionPtr& argument : call.GetChildren()) {
      stage.arguments.push_back(argument->Copy());
    }
    auto twin = std::ranges::find_if(stages_, [&](const Stage& earlier) {
      return earlier.call.function().fingerprint == stage.call.function().fingerprint &&
             dd::Expression::ListEquals(earlier.arguments, stage.arguments) &&
             (!earlier.guard || dd::Expression::Equals(earlier.guard, stage.guard));
    });
    if (twin != stages_.end()) return types_.size() - (stages_.end() - twin);
    stages_.push_back(std::move(stage));
    types_.push_back(call.GetReturnType());
    return types_.size() - 1;
  }

  ArrayPtr Evaluate(const dd::Expression& expression, Work& work) const {
    if (expression.GetExpressionClass() == dd::ExpressionClass::BOUND_REF) {
      return WithoutDictionary(
          work.columns[expression.Cast<dd::BoundReferenceExpression>().Index()]);
    }
    SqlRun run(client_->context(), expression, work.failures);
    Types types(types_.begin(), types_.begin() + std::ssize(work.columns));
    ForEachChunk(work.columns, work.rows, types, [&](dd::DataChunk& chunk, int64_t first) {
      work.monitor.Check();
      run.Evaluate(chunk, first);
    });
    return run.Finish();
  }

  static Indices SoundRows(const Work& work, const arrow::BooleanArray* guard = nullptr) {
    Indices rows;
    for (uint32_t row = 0; row < work.rows; ++row) {
      if (!work.failures.contains(row) && (guard == nullptr || guard->Value(row))) {
        rows.push_back(row);
      }
    }
    return rows;
  }

  ArrayPtr RunStage(const Stage& stage, Work& work) const {
    ArrayPtr guard = stage.guard ? Evaluate(*stage.guard, work) : nullptr;
    Batch arguments;
    for (const ExpressionPtr& argument : stage.arguments) {
      ExpressionPtr none = Constant(dd::Value(argument->GetReturnType()));
      arguments.push_back(
          guard ? Evaluate(*Case(stage.guard->Copy(), argument->Copy(), std::move(none)), work)
                : Evaluate(*argument, work));
      work.failures.merge(stage.call.argument(arguments.size() - 1).FindUnfit(arguments.back()));
    }
    if (!guard && work.failures.empty()) {
      CellResults results = stage.call.Run(arguments, work.rows, work.row_timeout, work.monitor);
      work.failures = std::move(results.failures);
      return results.values;
    }

    ArrayPtr nulls = Nulls(StorageTypeOf(types_[work.columns.size()]), work.rows);
    Indices rows = SoundRows(work, dynamic_cast<const arrow::BooleanArray*>(guard.get()));
    if (rows.empty()) return nulls;
    for (ArrayPtr& argument : arguments) argument = Take(argument, rows);
    CellResults results = stage.call.Run(arguments, rows.size(), work.row_timeout, work.monitor);
    for (auto& [row, message] : results.failures) work.failures[rows[row]] = std::move(message);
    return ApplyPatches(nulls, {{results.values, rows}});
  }

  Monitor idle_monitor_;
  std::shared_ptr<Client> client_;
  ExpressionPtr expression_;
  Types types_;  // Of the inputs, and then of each stage's results.
  std::vector<Stage> stages_;
  std::vector<const FunctionSpec*> functions_;
  bool may_skip_calls_ = false;
  std::atomic<uint32_t> stretch_ = 1;  // Rows in a batch, for each that its functions ask for.
};

}  // namespace

std::unique_ptr<CellFunction> MakeCellProgram(std::shared_ptr<Client> client,
                                              ExpressionPtr expression, Types input_types) {
  return std::make_unique<CellProgram>(std::move(client), std::move(expression),
                                       std::move(input_types));
}

}  // namespace upwell::sql
