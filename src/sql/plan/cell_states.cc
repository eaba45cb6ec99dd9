#include "sql/plan/cell_states.h"

#include <array>
#include <duckdb/planner/operator/logical_dependent_join.hpp>

#include "sql/errors.h"
#include "sql/plan/walk.h"
#include "sql/scan/table_scan.h"

namespace upwell::sql {
namespace {

constexpr const char* kCellState = "cell_state";
constexpr const char* kRequireFresh = "upwell_require_fresh";

ExpressionPtr Call(const dd::ScalarFunction& function, Expressions arguments) {
  return dd::make_uniq<dd::BoundFunctionExpression>(dd::BoundScalarFunction(function),
                                                    std::move(arguments), nullptr);
}

bool IsCallOf(const dd::Expression& expression, const char* name) {
  return expression.GetExpressionClass() == dd::ExpressionClass::BOUND_FUNCTION &&
         expression.Cast<dd::BoundFunctionExpression>().Function().GetName() == name;
}

ExpressionPtr NameOfState(ExpressionPtr state) {
  auto name = [](dd::DataChunk& input, dd::ExpressionState& /*state*/, dd::Vector& result) {
    constexpr std::array kNames = {"pending", "fresh", "failed"};
    dd::UnaryExecutor::Execute<uint8_t, dd::string_t>(
        input.data[0], result, input.size(),
        [&](uint8_t code) { return dd::string_t(kNames.at(code)); });
  };
  Expressions arguments;
  arguments.push_back(std::move(state));
  return Call({"upwell_state_name",
               {dd::LogicalType(dd::LogicalType::UTINYINT)},
               dd::LogicalType::VARCHAR,
               name},
              std::move(arguments));
}

// The value itself, or an error if its state is not fresh. A NULL state is an outer join's padding.
ExpressionPtr RequireFresh(ExpressionPtr value, ExpressionPtr state, const std::string& refusal) {
  auto check = [refusal](dd::DataChunk& input, dd::ExpressionState& /*state*/, dd::Vector& result) {
    for (auto cell : input.data[1].ValidValues<uint8_t>()) {
      if (CellState{cell.GetValue()} != CellState::kFresh)
        ThrowIntoDuckDb(InvalidStatementError(refusal));
    }
    result.Reference(input.data[0]);
  };
  dd::LogicalType type = value->GetReturnType();
  dd::ScalarFunction function(kRequireFresh, Types{type, dd::LogicalType::UTINYINT}, type, check);
  // This keeps the optimizer from moving it ahead of the conditions that narrow the rows.
  function.SetVolatile();
  function.SetFallible();
  function.SetNullHandling(dd::FunctionNullHandling::SPECIAL_HANDLING);
  Expressions arguments;
  arguments.push_back(std::move(value));
  arguments.push_back(std::move(state));
  return Call(function, std::move(arguments));
}

class Resolver {
 public:
  explicit Resolver(dd::LogicalOperator& plan) : plan_(plan) {
    ForEachOperator(plan, [&](dd::LogicalOperator& op) {
      if (op.type == dd::LogicalOperatorType::LOGICAL_PROJECTION) {
        auto& projection = op.Cast<dd::LogicalProjection>();
        projections_[projection.table_index.index] = &projection;
      } else if (op.type == dd::LogicalOperatorType::LOGICAL_GET) {
        auto& get = op.Cast<dd::LogicalGet>();
        if (TableScan::Of(get) != nullptr) gets_[get.table_index.index] = &get;
      }
    });
  }

  void ResolveCalls() {
    ForEachOperator(plan_, [&](dd::LogicalOperator& op) {
      ForEachExpression(op, [&](ExpressionPtr& expression) { ResolveCallsIn(expression); });
    });
    for (const auto& [index, get] : gets_) {
      TableScan& scan = *TableScan::Of(*get);
      scan.handled = tested_[scan.entry.object().id];
    }
  }

  void GuardReads() {
    ForEachOperator(plan_, [&](dd::LogicalOperator& op) {
      if (op.type == dd::LogicalOperatorType::LOGICAL_FILTER)
        return GuardFilter(op.Cast<dd::LogicalFilter>());
      ForEachExpression(op, [&](ExpressionPtr& expression) { Guard(expression); });
    });
  }

 private:
  // The computed field that a binding reads straight from a table, if it does.
  const Field* ComputedAt(dd::ColumnBinding binding) const {
    auto get = gets_.find(binding.table_index.index);
    if (get == gets_.end()) return nullptr;
    const dd::ColumnIndex& column = get->second->GetColumnIndex(binding);
    if (column.IsVirtualColumn()) return nullptr;
    const Field* field = TableScan::Of(*get->second)->entry.fields()[column.GetPrimaryIndex()];
    return field->computation ? field : nullptr;
  }

  ExpressionPtr StateAt(const dd::BoundColumnRefExpression& column) {
    dd::LogicalGet& get = *gets_.at(column.Binding().table_index.index);
    dd::column_t state = kFirstStateColumn + get.GetColumnIndex(column.Binding()).GetPrimaryIndex();
    dd::ProjectionIndex index = get.TryGetProjectionIndex(state);
    if (!index.IsValid()) index = get.AddColumnId(state);
    return ColumnRef(dd::LogicalType::UTINYINT, {get.table_index, index});
  }

  // Follows the column down through subqueries and views, and brings its state back up.
  ExpressionPtr TraceState(const dd::Expression& expression) {
    if (expression.GetExpressionClass() == dd::ExpressionClass::BOUND_COLUMN_REF) {
      const auto& column = expression.Cast<dd::BoundColumnRefExpression>();
      dd::idx_t table = column.Binding().table_index.index;
      if (const Field* field = ComputedAt(column.Binding());
          field != nullptr && column.Depth() == 0) {
        tested_[TableScan::Of(*gets_[table])->entry.object().id].insert(field->id);
        return StateAt(column);
      }
      if (projections_.contains(table) && column.Depth() == 0) {
        dd::LogicalProjection& projection = *projections_[table];
        return Project(projection, TraceState(projection.GetExpression(column.Binding())));
      }
    }
    Refuse(
        "cell_state() takes a computed column, read from its table directly or through a "
        "subquery or view, and ",
        Text(expression.GetName()), " is not one.");
  }

  void ResolveCallsIn(ExpressionPtr& expression) {
    if (!IsCallOf(*expression, kCellState)) {
      return dd::ExpressionIterator::EnumerateChildren(
          *expression, [&](ExpressionPtr& child) { ResolveCallsIn(child); });
    }
    expression =
        NameOfState(TraceState(*expression->Cast<dd::BoundFunctionExpression>().GetChildren()[0]));
  }

  // Returns whether it guarded anything.
  bool Guard(ExpressionPtr& expression) {
    bool is_guarded = false;
    ForEachColumnRef(expression, [&](dd::BoundColumnRefExpression& column, ExpressionPtr& slot) {
      const Field* field = ComputedAt(column.Binding());
      if (field == nullptr) return;
      TableScan& scan = *TableScan::Of(*gets_[column.Binding().table_index.index]);
      if (tested_[scan.entry.object().id].contains(field->id) ||
          scan.snapshot->PendingCount(field->id) + scan.snapshot->FailedCount(field->id) == 0) {
        return;
      }
      scan.handled.insert(field->id);
      std::string table = scan.entry.object().name.ToString();
      ExpressionPtr state = StateAt(column);
      state->Cast<dd::BoundColumnRefExpression>().DepthMutable() = column.Depth();
      if (column.Depth() > 0) AddToCorrelation(column, *state);
      slot = RequireFresh(
          std::move(slot), std::move(state),
          Concat("This statement writes, and it would read a pending or failed cell of column \"",
                 field->name, "\" as if it were NULL. Nothing was written. Run REFRESH COLUMN ",
                 field->name, " ON ", table, " first, or test cell_state(", field->name,
                 ") in the statement.",
                 scan.snapshot->FailedCount(field->id) == 0
                     ? ""
                     : " A refresh leaves failed cells as they are: upwell.errors lists them."));
      is_guarded = true;
    });
    return is_guarded;
  }

  // A subquery that reads the outer row's cell now reads its state too.
  void AddToCorrelation(const dd::BoundColumnRefExpression& column, dd::Expression& state) {
    ForEachOperator(plan_, [&](dd::LogicalOperator& op) {
      if (op.type != dd::LogicalOperatorType::LOGICAL_DEPENDENT_JOIN) return;
      dd::CorrelatedColumns& correlated = op.Cast<dd::LogicalDependentJoin>().correlated_columns;
      dd::CorrelatedColumnInfo added(state.Cast<dd::BoundColumnRefExpression>());
      std::optional<dd::idx_t> depth;
      for (const dd::CorrelatedColumnInfo& held : correlated) {
        if (held.binding == added.binding) return;
        if (held.binding == column.Binding()) depth = held.depth;
      }
      if (!depth) return;
      added.depth = *depth;
      correlated.AddColumnToBack(added);
    });
  }

  // The conditions on plain columns go first, whatever order the optimizer gives the rest.
  void GuardFilter(dd::LogicalFilter& filter) {
    bool reads_missing = false;
    for (ExpressionPtr& condition : filter.expressions) reads_missing |= Guard(condition);
    if (!reads_missing) return;
    // The outcome of an IN subquery is about to be used twice, so it must stay a column.
    ForEachOperator(filter, [](dd::LogicalOperator& op) {
      auto* join = dynamic_cast<dd::LogicalComparisonJoin*>(&op);
      if (join != nullptr) join->convert_mark_to_semi = false;
    });
    filter.SplitPredicates();
    Expressions plain;
    ExpressionPtr narrowing;
    ExpressionPtr guarded;
    for (ExpressionPtr& condition : filter.expressions) {
      if (condition->IsVolatile()) {
        guarded = And(std::move(guarded), std::move(condition));
      } else {
        narrowing = And(std::move(narrowing), condition->Copy());
        plain.push_back(std::move(condition));
      }
    }
    if (guarded && narrowing) {
      guarded = dd::make_uniq<dd::BoundCaseExpression>(
          std::move(narrowing), std::move(guarded),
          dd::make_uniq<dd::BoundConstantExpression>(dd::Value::BOOLEAN(false)));
    }
    if (guarded) plain.push_back(std::move(guarded));
    filter.expressions = std::move(plain);
  }

  dd::LogicalOperator& plan_;
  std::map<dd::idx_t, dd::LogicalGet*> gets_;
  std::map<dd::idx_t, dd::LogicalProjection*> projections_;
  std::map<ObjectId, std::set<FieldId>> tested_;
};

}  // namespace

dd::ScalarFunction CellStateFunction() {
  auto unresolved = [](dd::DataChunk& /*input*/, dd::ExpressionState& /*state*/,
                       dd::Vector& /*result*/) {
    throw dd::BinderException("cell_state() takes a computed column of a table");
  };
  dd::ScalarFunction function(kCellState, Types{dd::LogicalType::ANY}, dd::LogicalType::VARCHAR,
                              unresolved);
  function.SetFallible();
  function.SetNullHandling(dd::FunctionNullHandling::SPECIAL_HANDLING);
  return function;
}

void ResolveCellStates(dd::LogicalOperator& plan, bool writes) {
  Resolver resolver(plan);
  resolver.ResolveCalls();
  if (writes) resolver.GuardReads();
}

}  // namespace upwell::sql
