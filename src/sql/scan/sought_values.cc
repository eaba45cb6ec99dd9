#include "sql/scan/sought_values.h"

#include <algorithm>

#include "sql/convert/column_builder.h"

namespace upwell::sql {
namespace {

using Constants = std::vector<const dd::Expression*>;

// Whether equal values are the same bit for bit, which floats and intervals need not be.
bool CanBeLookedUp(const dd::LogicalType& type) {
  using enum dd::LogicalTypeId;
  constexpr std::array kIds = {DECIMAL,      UUID,         BLOB,         DATE,         TIMESTAMP,
                               TIMESTAMP_TZ, TIMESTAMP_MS, TIMESTAMP_NS, TIMESTAMP_SEC};
  return type.IsIntegral() || std::ranges::count(kIds, type.id()) > 0 ||
         (type.id() == VARCHAR && dd::StringType::GetCollation(type).empty());
}

Constants ListedBy(const dd::Expression& condition) {
  using enum dd::ExpressionType;
  if (auto hint = dd::ExpressionFilter::GetOptionalFilterChild(condition)) return ListedBy(*hint);
  dd::ExpressionType kind = condition.GetExpressionType();
  Constants listed;
  if (kind == COMPARE_EQUAL) {
    auto constant = dd::ExpressionFilter::TryGetColumnConstantComparison(
        condition.Cast<dd::BoundFunctionExpression>(), kind);
    if (constant) listed.push_back(constant.get());
  } else if (kind == COMPARE_IN) {
    const auto& operands = condition.Cast<dd::BoundOperatorExpression>().GetChildren();
    if (operands[0]->GetExpressionType() != BOUND_REF) return {};
    for (size_t i = 1; i < operands.size(); ++i) listed.push_back(operands[i].get());
  } else if (kind == CONJUNCTION_AND || kind == CONJUNCTION_OR) {
    for (const ExpressionPtr& part :
         condition.Cast<dd::BoundConjunctionExpression>().GetChildren()) {
      Constants some = ListedBy(*part);
      if (some.empty() == (kind == CONJUNCTION_OR)) return some;
      listed.insert(listed.end(), some.begin(), some.end());
    }
  }
  return listed;
}

}  // namespace

std::optional<ValueFilter> SoughtValues(const dd::Expression& condition,
                                        const dd::LogicalType& type) {
  Constants listed = CanBeLookedUp(type) ? ListedBy(condition) : Constants();
  if (listed.empty()) return std::nullopt;
  dd::Vector values(type, listed.size());
  dd::FlatVector::SetSize(values, listed.size());
  for (dd::idx_t row = 0; const dd::Expression* each : listed) {
    if (each->GetExpressionType() != dd::ExpressionType::VALUE_CONSTANT) return std::nullopt;
    const dd::Value& value = each->Cast<dd::BoundConstantExpression>().GetValue();
    if (value.IsNull() || value.type() != type) return std::nullopt;
    values.SetValue(row++, value);
  }
  ColumnBuilder builder(type);
  builder.Append(values, listed.size());
  return ValueFilter({builder.Finish()});
}

}  // namespace upwell::sql
