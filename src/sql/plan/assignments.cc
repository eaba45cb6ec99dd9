#include "sql/plan/assignments.h"

#include "sql/convert/types.h"
#include "sql/errors.h"

namespace upwell::sql {
namespace {

using Id = dd::LogicalTypeId;

enum class Family { kOther, kInteger, kFraction, kDateTime, kTime, kText };

Family FamilyOf(const dd::LogicalType& type) {
  if (type.IsIntegral() || type.id() == Id::BIGNUM) return Family::kInteger;
  if (type.IsNumeric()) return Family::kFraction;
  switch (type.id()) {
    case Id::DATE:
    case Id::TIMESTAMP_TZ:
    case Id::TIMESTAMP_TZ_NS:
      return Family::kDateTime;
    case Id::TIME:
    case Id::TIME_NS:
    case Id::TIME_TZ:
      return Family::kTime;
    case Id::VARCHAR:
    case Id::ENUM:
      return Family::kText;
    default:
      return dd::LogicalType::TypeIsTimestamp(type) ? Family::kDateTime : Family::kOther;
  }
}

// With `constant` known, its NULL and empty parts fit any type, whatever type the binder gave them.
bool IsCompatible(const dd::LogicalType& from, const dd::LogicalType& to,
                  const dd::Value* constant);

bool AreElementsCompatible(const dd::LogicalType& from, const dd::LogicalType& to,
                           const dd::Value* constant) {
  if (constant == nullptr) return IsCompatible(ElementType(from), ElementType(to), nullptr);
  const auto& elements = from.id() == Id::ARRAY ? dd::ArrayValue::GetChildren(*constant)
                                                : dd::ListValue::GetChildren(*constant);
  return std::ranges::all_of(elements, [&](const dd::Value& element) {
    return IsCompatible(ElementType(from), ElementType(to), &element);
  });
}

bool AreMembersCompatible(const dd::LogicalType& from, const dd::LogicalType& to,
                          const dd::Value* constant) {
  const auto& given = dd::StructType::GetChildTypes(from);
  const auto& wanted = dd::StructType::GetChildTypes(to);
  bool by_position = from.id() == Id::TUPLE || to.id() == Id::TUPLE;
  for (size_t i = 0; i < given.size() && given.size() == wanted.size(); ++i) {
    auto match =
        std::ranges::find_if(wanted, [&](auto& member) { return member.first == given[i].first; });
    if (by_position) match = wanted.begin() + static_cast<ptrdiff_t>(i);
    const dd::Value* member =
        constant == nullptr ? nullptr : &dd::StructValue::GetChildren(*constant)[i];
    if (match == wanted.end() || !IsCompatible(given[i].second, match->second, member))
      return false;
  }
  return given.size() == wanted.size();
}

bool IsCompatible(const dd::LogicalType& from, const dd::LogicalType& to,
                  const dd::Value* constant) {
  if (from == to || from.id() == Id::SQLNULL || (constant != nullptr && constant->IsNull()))
    return true;
  if ((IsSequence(from) && IsSequence(to)) || (from.id() == Id::MAP && to.id() == Id::MAP)) {
    return AreElementsCompatible(from, to, constant);
  }
  if (dd::StructType::IsStruct(from) && dd::StructType::IsStruct(to)) {
    return AreMembersCompatible(from, to, constant);
  }
  if (to.id() == Id::UNION) {
    return from.id() == Id::UNION ||
           std::ranges::any_of(dd::UnionType::CopyMemberTypes(to), [&](const auto& member) {
             return IsCompatible(from, member.second, constant);
           });
  }
  Family given = FamilyOf(from);
  Family wanted = FamilyOf(to);
  return given != Family::kOther &&
         (given == wanted || (given == Family::kInteger && wanted == Family::kFraction));
}

void RequireParses(dd::ClientContext& context, const dd::Value& text, const Field& field,
                   const dd::LogicalType& type) {
  std::string error;
  // A lax cast would round '1.5'.
  if (text.TryCastAs(context, type, &error, /*strict=*/type.IsIntegral())) return;
  Refuse("Cannot assign ", text.ToSQLString(), " to column \"", field.name,
         "\": this VARCHAR does not parse as ", type.ToString(),
         ". Correct it, or CAST it as you intend.");
}

}  // namespace

void JudgeAssignments(dd::ClientContext& context, const TableEntry& table,
                      dd::LogicalProjection& values, dd::LogicalUpdate& update) {
  table.RequireWritable("UPDATE");
  for (size_t i = 0; i < update.columns.size(); ++i) {
    const Field& field = *table.fields()[update.columns[i].index];
    if (field.computation) RefuseWritingComputed(field);
    const dd::LogicalType& type = table.GetColumns().GetColumn(update.columns[i]).Type();
    dd::ColumnBinding binding;
    dd::ExpressionIterator::VisitExpression<dd::BoundColumnRefExpression>(
        *update.expressions[i], [&](const auto& column) { binding = column.Binding(); });
    ExpressionPtr& value = values.expressions[binding.column_index];
    const dd::LogicalType given = value->GetReturnType();
    if (given.IsUnknown() || value->HasParameter()) throw dd::ParameterNotResolvedException();

    dd::Value constant;
    bool is_constant = given != type && value->IsFoldable() &&
                       dd::ExpressionExecutor::TryEvaluateScalar(context, *value, constant);
    bool is_literal = value->GetExpressionClass() == dd::ExpressionClass::BOUND_CONSTANT;
    if (is_constant && is_literal && given == dd::LogicalType::VARCHAR && !constant.IsNull()) {
      RequireParses(context, constant, field, type);
    } else if (!IsCompatible(given, type, is_constant ? &constant : nullptr)) {
      Refuse("Cannot assign a value of type ", given.ToString(), " to column \"", field.name,
             "\" of type ", type.ToString(), ". If that is what you mean, write CAST(... AS ",
             type.ToString(), ").");
    }
    // Casting beside the value lets the optimizer fold constants.
    value = dd::BoundCastExpression::AddCastToType(context, std::move(value), type);
    update.expressions[i] = dd::make_uniq<dd::BoundColumnRefExpression>(type, binding);
  }
}

}  // namespace upwell::sql
