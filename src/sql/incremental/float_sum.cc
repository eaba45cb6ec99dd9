#include "sql/incremental/float_sum.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <duckdb/common/vector_operations/ternary_executor.hpp>
#include <limits>
#include <utility>

namespace upwell::sql::incremental {
namespace {

// Adds to `sum`, and returns exactly what rounding left out.
double AddExactly(double& sum, double value) {
  double before = std::exchange(sum, sum + value);
  double value_as_added = sum - before;
  return (before - (sum - value_as_added)) + (value - value_as_added);
}

struct Sum {
  static Sum Of(dd::string_t bytes) {
    Sum sum{};
    std::memcpy(&sum, bytes.GetData(), sizeof sum);
    return sum;
  }
  dd::string_t Store(dd::Vector& vector) const {
    return dd::StringVector::AddStringOrBlob(vector, reinterpret_cast<const char*>(this),
                                             sizeof(Sum));
  }
  bool operator==(const Sum&) const = default;

  void Add(double value) { doubt += std::abs(AddExactly(rest, AddExactly(rounded, value))); }
  void Add(const Sum& other, double sign) {
    Add(sign * other.rounded);
    doubt += other.doubt + std::abs(AddExactly(rest, sign * other.rest));
  }

  double rounded;
  double rest;
  double doubt;
};

// DuckDB calls these by name.
struct Summing {
  template <typename State>
  static void Initialize(State& state) {
    state = {};
  }
  template <typename Input, typename State, typename Op>
  static void Operation(State& state, const Input& value, dd::AggregateUnaryInput& /*input*/) {
    state.Add(value);
  }
  template <typename Input, typename State, typename Op>
  static void ConstantOperation(State& state, const Input& value,
                                dd::AggregateUnaryInput& /*input*/, dd::idx_t count) {
    double product = value * static_cast<double>(count);
    state.Add({product, std::fma(value, static_cast<double>(count), -product), 0}, 1);
  }
  template <typename State, typename Op>
  static void Combine(const State& source, State& target, dd::AggregateInputData& /*input*/) {
    target.Add(source, 1);
  }
  template <typename Result, typename State>
  static void Finalize(State& state, Result& target, dd::AggregateFinalizeData& data) {
    target = state.Store(data.result);
  }
  static bool IgnoreNull() { return true; }
};

// With many groups most states are out of the processor's cache, and an exact addition is too long
// for the processor to run ahead to the next by itself.
void Update(dd::Vector* inputs, dd::AggregateInputData& data, dd::idx_t /*input_count*/,
            dd::Vector& states, dd::idx_t count) {
  constexpr dd::idx_t kAhead = 24;
  if (inputs->GetVectorType() != dd::VectorType::FLAT_VECTOR ||
      states.GetVectorType() != dd::VectorType::FLAT_VECTOR ||
      dd::FlatVector::Validity(*inputs).CanHaveNull()) {
    return dd::AggregateExecutor::UnaryScatter<Sum, double, Summing>(*inputs, states, data, count);
  }
  const auto* values = dd::FlatVector::GetData<double>(*inputs);
  const auto* sums = dd::FlatVector::GetData<Sum*>(states);
  for (dd::idx_t i = 0; i < count; ++i) {
    __builtin_prefetch(&sums[std::min(i + kAhead, count - 1)]->doubt, 1);
    sums[i]->Add(values[i]);
  }
}

template <typename Result, typename Get>
Scalar Inspect(const char* name, const dd::LogicalType& type, const Scalar& sum, Get get) {
  auto run = [get](dd::DataChunk& input, dd::ExpressionState& /*state*/, dd::Vector& result) {
    dd::UnaryExecutor::Execute<dd::string_t, Result>(
        input.data[0], result, input.size(),
        [&](dd::string_t bytes) { return get(Sum::Of(bytes)); });
  };
  return Call(dd::ScalarFunction(name, Types{dd::LogicalType::BLOB}, type, run), {sum});
}

}  // namespace

Scalar FloatSum(const Scalar& value, const Scalar& filter) {
  auto function = dd::AggregateFunction::UnaryAggregate<Sum, double, dd::string_t, Summing>(
      dd::LogicalType::DOUBLE, dd::LogicalType::BLOB);
  function.SetName("upwell_float_sum");
  function.SetStateUpdateCallback(Update);
  return Share(dd::make_uniq<dd::BoundAggregateExpression>(
      dd::BoundAggregateFunction(function), Copies({value}), filter ? filter->Copy() : nullptr,
      nullptr, dd::AggregateType::NON_DISTINCT));
}

Scalar AdjustFloatSum(const Scalar& sum, const Scalar& removed, const Scalar& added) {
  auto run = [](dd::DataChunk& input, dd::ExpressionState& /*state*/, dd::Vector& result) {
    dd::TernaryExecutor::Execute<dd::string_t, dd::string_t, dd::string_t, dd::string_t>(
        input.data[0], input.data[1], input.data[2], result,
        [&](dd::string_t held, dd::string_t less, dd::string_t more) {
          Sum total = Sum::Of(held);
          if (Sum::Of(less) == Sum::Of(more) && Sum::Of(less).doubt == 0)
            return total.Store(result);
          total.Add(Sum::Of(less), -1);
          total.Add(Sum::Of(more), 1);
          total.rest = AddExactly(total.rounded, total.rest);
          return total.Store(result);
        });
  };
  Scalar nothing = Constant(dd::Value::BLOB_RAW(std::string(sizeof(Sum), '\0')));
  return Call(dd::ScalarFunction("upwell_adjust_float_sum", Types(3, dd::LogicalType::BLOB),
                                 dd::LogicalType::BLOB, run),
              {Coalesce(sum, nothing), Coalesce(removed, nothing), Coalesce(added, nothing)});
}

Scalar ValueOfFloatSum(const Scalar& sum) {
  return Inspect<double>("upwell_float_sum_value", dd::LogicalType::DOUBLE, sum,
                         [](Sum held) { return held.rounded; });
}

Scalar IsFloatSumSound(const Scalar& sum) {
  return Inspect<bool>("upwell_float_sum_is_sound", dd::LogicalType::BOOLEAN, sum, [](Sum held) {
    return std::isfinite(held.rounded) &&
           held.doubt <= std::abs(held.rounded) * std::numeric_limits<double>::epsilon() / 2;
  });
}

}  // namespace upwell::sql::incremental
