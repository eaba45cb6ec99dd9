#include "sql/incremental/totals.h"

#include <algorithm>
#include <cmath>
#include <duckdb/common/vector_operations/binary_executor.hpp>
#include <utility>

#include "sql/incremental/float_sum.h"

namespace upwell::sql::incremental {
namespace {

using Id = dd::LogicalTypeId;
using enum dd::ExpressionType;

enum class Family : uint8_t { kOther, kCount, kSum, kAverage, kLeast, kGreatest };

const dd::BoundAggregateExpression& CallOf(const Scalar& aggregate) {
  return aggregate->Cast<dd::BoundAggregateExpression>();
}

Family FamilyOf(const dd::BoundAggregateExpression& call) {
  static const std::map<std::string, Family> kFamilies = {
      {"count_star", Family::kCount}, {"count", Family::kCount},     {"sum", Family::kSum},
      {"count_if", Family::kSum},     {"countif", Family::kSum},     {"avg", Family::kAverage},
      {"mean", Family::kAverage},     {"min", Family::kLeast},       {"bool_and", Family::kLeast},
      {"max", Family::kGreatest},     {"bool_or", Family::kGreatest}};
  auto known = kFamilies.find(Text(call.Function().GetName()));
  if (known == kFamilies.end() || call.GetChildren().size() > 1 ||
      call.GetReturnType().IsAggregateState()) {
    return Family::kOther;
  }
  if (known->second == Family::kCount) return Family::kCount;
  const dd::LogicalType& type = call.GetChildren()[0]->GetReturnType();
  bool is_sum = known->second == Family::kSum || known->second == Family::kAverage;
  bool is_plain = is_sum ? type.IsNumeric() || type.id() == Id::BOOLEAN : !type.IsNested();
  return is_plain && type.id() != Id::BIGNUM ? known->second : Family::kOther;
}

bool IsOfFloats(const dd::BoundAggregateExpression& call) {
  return !call.GetChildren().empty() && call.GetChildren()[0]->GetReturnType().IsFloating();
}

// In the arithmetic of DuckDB's own avg(), so that the last bit is the same.
Scalar ExactAverage(const Column& sum, const Column& count, const dd::LogicalType& averaged) {
  double scale =
      averaged.id() == Id::DECIMAL ? std::pow(10.0, dd::DecimalType::GetScale(averaged)) : 1;
  bool is_short = averaged.InternalType() == dd::PhysicalType::INT16;
  auto divide = [=](dd::hugeint_t total, int64_t rows) {
    return is_short ? dd::Hugeint::Cast<double>(total) / (static_cast<double>(rows) * scale)
                    : static_cast<double>(dd::Hugeint::Cast<long double>(total) /
                                          (static_cast<long double>(rows) * scale));
  };
  auto run = [=](dd::DataChunk& input, dd::ExpressionState& /*state*/, dd::Vector& result) {
    dd::BinaryExecutor::Execute<dd::hugeint_t, int64_t, double>(input.data[0], input.data[1],
                                                                result, divide);
  };
  return Call(dd::ScalarFunction(dd::Identifier("upwell_average_" + averaged.ToString()),
                                 Types{sum.type, count.type}, dd::LogicalType::DOUBLE, run),
              {Ref(sum), Ref(count)});
}

Scalar Restricted(const Scalar& aggregate, const Scalar& condition) {
  ExpressionPtr copy = aggregate->Copy();
  ExpressionPtr& filter = copy->Cast<dd::BoundAggregateExpression>().GetFilterMutable();
  filter = (filter ? Both(Share(std::move(filter)), condition) : condition)->Copy();
  return Share(std::move(copy));
}

Scalar IsPositive(const Column& count) {
  return Compare(Ref(count), COMPARE_GREATERTHAN, Constant(dd::Value::BIGINT(0)));
}

Scalar NullUnless(const Scalar& condition, const Scalar& value) {
  return If(condition, value, Constant(dd::Value(value->GetReturnType())));
}

}  // namespace

bool IsRepeatable(const Scalar& aggregate) {
  Family family = FamilyOf(CallOf(aggregate));
  return family != Family::kOther &&
         !((family == Family::kSum || family == Family::kAverage) && IsOfFloats(CallOf(aggregate)));
}

std::optional<Totals> Totals::For(dd::ClientContext& context, const Definitions& aggregates) {
  Totals totals(context);
  totals.AddState(Kind::kCount, totals.BuiltIn("count_star", {}, nullptr));
  if (!std::ranges::all_of(aggregates, [&](const Definition& each) { return totals.Add(each); })) {
    return std::nullopt;
  }
  return totals;
}

Scalar Totals::BuiltIn(const char* name, const Scalars& arguments, const Scalar& filter) const {
  Types types;
  for (const Scalar& argument : arguments) types.push_back(argument->GetReturnType());
  return Share(dd::FunctionBinder(*context_).BindAggregateFunction(
      dd::GetBuiltinAggregateFunction(*context_, name, types), Copies(arguments),
      filter ? filter->Copy() : nullptr));
}

Column Totals::AddState(Kind kind, const Scalar& aggregate, const Column& count) {
  for (const State& state : states_) {
    if (state.aggregate.value->Equals(*aggregate)) return state.aggregate.column;
  }
  return states_.emplace_back(State{kind, Definition::Of(aggregate), count}).aggregate.column;
}

bool Totals::Add(const Definition& aggregate) {
  const dd::BoundAggregateExpression& call = CallOf(aggregate.value);
  Family family = FamilyOf(call);
  if (family == Family::kOther || call.IsDistinct() || call.GetOrderBys()) return false;
  Scalar result;
  if (family == Family::kSum || family == Family::kAverage) {
    Scalar value = Share(call.GetChildren()[0]->Copy());
    Scalar filter = call.GetFilter() ? Share(call.GetFilter()->Copy()) : nullptr;
    Column count = AddState(Kind::kCount, BuiltIn("count", {value}, filter));
    if (IsOfFloats(call)) {
      result = ValueOfFloatSum(Ref(AddState(Kind::kFloatSum, FloatSum(value, filter), count)));
      if (family == Family::kAverage) result = Call(*context_, "/", {result, Ref(count)});
      result = NullUnless(IsPositive(count), result);
    } else {
      Column sum = AddState(Kind::kExactSum, BuiltIn("sum", {value}, filter), count);
      result = family == Family::kSum ? Ref(sum) : ExactAverage(sum, count, value->GetReturnType());
    }
  } else {
    result = Ref(AddState(family == Family::kCount   ? Kind::kCount
                          : family == Family::kLeast ? Kind::kLeast
                                                     : Kind::kGreatest,
                          aggregate.value));
  }
  results_.push_back({aggregate.column, Cast(*context_, result, aggregate.column.type)});
  return true;
}

Definitions Totals::States() const {
  Definitions aggregates;
  for (const State& state : states_) aggregates.push_back(state.aggregate);
  return aggregates;
}

bool Totals::HasFloatSum() const {
  return std::ranges::count(states_, Kind::kFloatSum, &State::kind) > 0;
}

Totals::Adjustment Totals::Adjust(
    const Column& is_new, const std::map<Column, Column>& stored,
    const std::function<RelationPtr(Definitions)>& with_stored) const {
  Definitions of_change;
  // Sums need the new counts.
  Definitions counts;
  Definitions others;
  Scalar is_stale = Truth(false);
  for (const State& state : states_) {
    const auto& [column, aggregate] = state.aggregate;
    Definition removed = Definition::Of(Restricted(aggregate, Unless(Ref(is_new))));
    Definition added = Definition::Of(Restricted(aggregate, Ref(is_new)));
    of_change.insert(of_change.end(), {removed, added});
    Scalar value =
        Adjusted(state, Ref(stored.at(column)), Ref(removed.column), Ref(added.column), is_stale);
    (state.kind == Kind::kCount ? counts : others).push_back({column, value});
  }
  return {Extend(Extend(with_stored(of_change), counts), others),
          IsPositive(states_.front().aggregate.column), is_stale};
}

Scalar Totals::Adjusted(const State& state, const Scalar& stored, const Scalar& removed,
                        const Scalar& added, Scalar& is_stale) const {
  const Column& column = state.aggregate.column;
  if (state.kind == Kind::kFloatSum) {
    is_stale = Either(is_stale, Unless(Coalesce(IsFloatSumSound(Ref(column)), Truth(true))));
    return NullUnless(IsPositive(state.count), AdjustFloatSum(stored, removed, added));
  }
  if (state.kind == Kind::kLeast || state.kind == Kind::kGreatest) {
    auto reaches = [&](const Scalar& value) {
      return Compare(
          value,
          state.kind == Kind::kLeast ? COMPARE_LESSTHANOREQUALTO : COMPARE_GREATERTHANOREQUALTO,
          stored);
    };
    is_stale =
        Either(is_stale, Both(Coalesce(reaches(removed), Truth(false)), Unless(reaches(added))));
    return If(Either(IsNull(stored), reaches(added)), added, stored);
  }
  Scalar zero = Cast(*context_, Constant(dd::Value::INTEGER(0)), column.type);
  Scalar less = Call(*context_, "-", {Coalesce(stored, zero), Coalesce(removed, zero)});
  Scalar total = Cast(*context_, Call(*context_, "+", {less, Coalesce(added, zero)}), column.type);
  return state.kind == Kind::kCount ? total : NullUnless(IsPositive(state.count), total);
}

}  // namespace upwell::sql::incremental
