#pragma once

// Helpers for reading and rewriting bound plans.

#include "sql/duckdb.h"

namespace upwell::sql {

// Parents first.
template <typename Visit>
void ForEachOperator(dd::LogicalOperator& op, const Visit& visit) {
  visit(op);
  for (dd::unique_ptr<dd::LogicalOperator>& child : op.children) ForEachOperator(*child, visit);
}

// The operator's own expressions, wherever it keeps them.
template <typename Visit>
void ForEachExpression(dd::LogicalOperator& op, const Visit& visit) {
  dd::LogicalOperatorVisitor::EnumerateExpressions(op, [&](ExpressionPtr* held) { visit(*held); });
}

// `visit` gets each reference and the slot that holds it, which it may overwrite.
template <typename Visit>
void ForEachColumnRef(ExpressionPtr& expression, const Visit& visit) {
  dd::ExpressionIterator::VisitExpressionMutable<dd::BoundColumnRefExpression>(expression, visit);
}

// Each call of a scalar function, in the bodies of lambdas too.
template <typename Visit>
void ForEachCall(const dd::Expression& expression, const Visit& visit) {
  if (expression.GetExpressionClass() == dd::ExpressionClass::BOUND_FUNCTION) {
    const auto& call = expression.Cast<dd::BoundFunctionExpression>();
    visit(call);
    const auto* lambda = dynamic_cast<const dd::LambdaFunctionData*>(call.BindInfo().get());
    if (lambda != nullptr && lambda->GetLambdaExpression())
      ForEachCall(*lambda->GetLambdaExpression(), visit);
  }
  dd::ExpressionIterator::EnumerateChildren(
      expression, [&](const dd::Expression& child) { ForEachCall(child, visit); });
}

inline ExpressionPtr ColumnRef(const dd::LogicalType& type, dd::ColumnBinding binding,
                               dd::idx_t depth = 0) {
  return dd::make_uniq<dd::BoundColumnRefExpression>(type, binding, depth);
}

// Adds an expression to a projection, and returns a reference to it.
inline ExpressionPtr Project(dd::LogicalProjection& projection, ExpressionPtr expression) {
  dd::LogicalType type = expression->GetReturnType();
  return ColumnRef(
      type, {projection.table_index,
             dd::ColumnBinding::PushExpression(projection.expressions, std::move(expression))});
}

inline ExpressionPtr And(ExpressionPtr a, ExpressionPtr b) {
  if (!a) return b;
  return dd::make_uniq<dd::BoundConjunctionExpression>(dd::ExpressionType::CONJUNCTION_AND,
                                                       std::move(a), std::move(b));
}

}  // namespace upwell::sql
