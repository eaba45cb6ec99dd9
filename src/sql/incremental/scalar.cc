#include "sql/incremental/scalar.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "sql/derive/python_function.h"
#include "sql/plan/walk.h"

namespace upwell::sql::incremental {
namespace {

Scalar Operate(dd::ExpressionType operation, const dd::LogicalType& type, const Scalars& operands) {
  auto result = dd::make_uniq<dd::BoundOperatorExpression>(operation, type);
  result->GetChildrenMutable() = Copies(operands);
  return Share(std::move(result));
}

Scalar Connect(const Scalar& a, dd::ExpressionType connective, const Scalar& b) {
  return Share(dd::make_uniq<dd::BoundConjunctionExpression>(connective, a->Copy(), b->Copy()));
}

}  // namespace

Column Column::New(dd::LogicalType type) {
  static std::atomic<dd::idx_t> last_id = 0;
  return {++last_id, std::move(type)};
}

Column Column::Of(const dd::BoundColumnRefExpression& reference) {
  return {reference.Binding().table_index.index, reference.GetReturnType()};
}

Definition Definition::Of(Scalar value) {
  const auto* reference = dynamic_cast<const dd::BoundColumnRefExpression*>(value.get());
  return {reference != nullptr && reference->Depth() == 0 ? Column::Of(*reference)
                                                          : Column::New(value->GetReturnType()),
          std::move(value)};
}

Columns ColumnsOf(const Definitions& definitions) {
  Columns columns;
  for (const Definition& definition : definitions) columns.push_back(definition.column);
  return columns;
}

Types TypesOf(const Columns& columns) {
  Types types;
  for (const Column& column : columns) types.push_back(column.type);
  return types;
}

void AddReferences(const Scalar& scalar, ColumnSet& columns) {
  if (!scalar) return;
  dd::ExpressionIterator::VisitExpression<dd::BoundColumnRefExpression>(
      *scalar, [&](const auto& reference) { columns.insert(Column::Of(reference)); });
}

bool ReadsOnly(const Scalar& scalar, const ColumnSet& columns) {
  ColumnSet read;
  AddReferences(scalar, read);
  return std::ranges::all_of(read, [&](const Column& column) { return columns.contains(column); });
}

bool CallsPython(const Scalar& scalar) { return scalar && PythonCall::IsIn(*scalar); }

Scalar Share(ExpressionPtr expression) { return Scalar(expression.release()); }

Scalar Ref(const Column& column) {
  return Share(dd::make_uniq<dd::BoundColumnRefExpression>(
      column.type, dd::ColumnBinding(dd::TableIndex(column.id), dd::ProjectionIndex(0))));
}

Scalar Uncorrelated(const dd::Expression& expression) {
  ExpressionPtr copy = expression.Copy();
  ForEachColumnRef(copy,
                   [](auto& reference, ExpressionPtr& /*slot*/) { reference.DepthMutable() = 0; });
  return Share(std::move(copy));
}

Scalar Constant(dd::Value value) {
  return Share(dd::make_uniq<dd::BoundConstantExpression>(std::move(value)));
}

Scalar Truth(bool value) { return Constant(dd::Value::BOOLEAN(value)); }

Scalar Compare(const Scalar& left, dd::ExpressionType comparison, const Scalar& right) {
  return Share(dd::BoundComparisonExpression::Create(comparison, left->Copy(), right->Copy()));
}

Scalar Both(const Scalar& a, const Scalar& b) {
  return Connect(a, dd::ExpressionType::CONJUNCTION_AND, b);
}

Scalar Either(const Scalar& a, const Scalar& b) {
  return Connect(a, dd::ExpressionType::CONJUNCTION_OR, b);
}

Scalar IsNull(const Scalar& value) {
  return Operate(dd::ExpressionType::OPERATOR_IS_NULL, dd::LogicalType::BOOLEAN, {value});
}

Scalar Unless(const Scalar& condition) { return If(condition, Truth(false), Truth(true)); }

Scalar If(const Scalar& condition, const Scalar& then, const Scalar& otherwise) {
  return Share(
      dd::make_uniq<dd::BoundCaseExpression>(condition->Copy(), then->Copy(), otherwise->Copy()));
}

Scalar Coalesce(const Scalar& value, const Scalar& fallback) {
  return Operate(dd::ExpressionType::OPERATOR_COALESCE, value->GetReturnType(), {value, fallback});
}

Scalar Cast(dd::ClientContext& context, const Scalar& value, const dd::LogicalType& type) {
  return Share(dd::BoundCastExpression::AddCastToType(context, value->Copy(), type));
}

Scalar Call(dd::ClientContext& context, const char* built_in, const Scalars& arguments) {
  return Share(dd::BindBuiltinScalarExpression(context, built_in, Copies(arguments)));
}

Scalar Call(const dd::ScalarFunction& function, const Scalars& arguments) {
  return Share(dd::make_uniq<dd::BoundFunctionExpression>(dd::BoundScalarFunction(function),
                                                          Copies(arguments), nullptr));
}

Expressions Copies(const Scalars& scalars) {
  Expressions copies;
  for (const Scalar& scalar : scalars) copies.push_back(scalar->Copy());
  return copies;
}

}  // namespace upwell::sql::incremental
