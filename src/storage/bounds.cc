#include "storage/bounds.h"

#include <arrow/array.h>

#include <cmath>
#include <limits>

namespace upwell {
namespace {

// Puts -0 before 0 and NaN last.
bool Before(const Bounds::Limit& a, const Bounds::Limit& b) {
  const auto* x = std::get_if<double>(&a);
  const auto* y = std::get_if<double>(&b);
  if (x == nullptr || y == nullptr) return a < b;
  if (std::isnan(*x) || std::isnan(*y)) return !std::isnan(*x);
  return *x == *y ? std::signbit(*x) && !std::signbit(*y) : *x < *y;
}

template <typename T>
void SetNumberLimits(const arrow::Array& array, Bounds& bounds) {
  using Limits = std::numeric_limits<T>;
  const T* values = array.data()->GetValues<T>(1);
  T min = Limits::has_infinity ? Limits::infinity() : Limits::max();
  T max = Limits::has_infinity ? -Limits::infinity() : Limits::min();
  int has_nan = 0;
  auto include = [&](T value) {
    min = value < min ? value : min;
    max = value > max ? value : max;
    has_nan |= static_cast<int>(value != value);
  };
  int64_t count = array.length();
  if (bounds.has_null) {
    for (int64_t i = 0; i < count; ++i) {
      if (array.IsValid(i)) include(values[i]);
    }
  } else {
    for (int64_t i = 0; i < count; ++i) include(values[i]);
  }
  if constexpr (std::is_floating_point_v<T>) {
    bounds.min = min == 0 ? -0.0 : double{min};
    bounds.max = has_nan != 0 ? std::nan("") : max == 0 ? 0.0 : double{max};
  } else if (std::in_range<int64_t>(max)) {
    bounds.min = int64_t(min);
    bounds.max = int64_t(max);
  }
}

void SetTextLimits(const arrow::LargeBinaryArray& array, Bounds& bounds) {
  std::optional<std::string_view> min;
  std::string_view max;
  // Most values differ from both limits in their first byte, which saves the full comparison.
  auto less = [](std::string_view a, std::string_view b) {
    if (a.empty() || b.empty() || a[0] == b[0]) return a < b;
    return static_cast<uint8_t>(a[0]) < static_cast<uint8_t>(b[0]);
  };
  for (int64_t i = 0; i < array.length(); ++i) {
    if (bounds.has_null && array.IsNull(i)) continue;
    std::string_view value = array.GetView(i);
    if (!min || less(value, *min)) min = value;
    if (less(max, value)) max = value;
  }
  bounds.min = std::string(min.value_or("").substr(0, Bounds::kTextBytes));
  bounds.max = std::string(max.substr(0, Bounds::kTextBytes));
}

}  // namespace

Bounds Bounds::Of(const arrow::Array& array) {
  Bounds bounds{array.null_count() > 0, array.null_count() < array.length(), {}, {}};
  if (!bounds.has_value) return bounds;
  switch (array.type_id()) {
    case arrow::Type::INT8:
      SetNumberLimits<int8_t>(array, bounds);
      break;
    case arrow::Type::INT16:
      SetNumberLimits<int16_t>(array, bounds);
      break;
    case arrow::Type::INT32:
    case arrow::Type::DATE32:
      SetNumberLimits<int32_t>(array, bounds);
      break;
    case arrow::Type::INT64:
    case arrow::Type::TIME64:
    case arrow::Type::TIMESTAMP:
      SetNumberLimits<int64_t>(array, bounds);
      break;
    case arrow::Type::UINT8:
      SetNumberLimits<uint8_t>(array, bounds);
      break;
    case arrow::Type::UINT16:
      SetNumberLimits<uint16_t>(array, bounds);
      break;
    case arrow::Type::UINT32:
      SetNumberLimits<uint32_t>(array, bounds);
      break;
    case arrow::Type::UINT64:
      SetNumberLimits<uint64_t>(array, bounds);
      break;
    case arrow::Type::FLOAT:
      SetNumberLimits<float>(array, bounds);
      break;
    case arrow::Type::DOUBLE:
      SetNumberLimits<double>(array, bounds);
      break;
    case arrow::Type::LARGE_STRING:
    case arrow::Type::LARGE_BINARY:
      SetTextLimits(static_cast<const arrow::LargeBinaryArray&>(array), bounds);
      break;
    default:
      break;
  }
  return bounds;
}

void Bounds::Widen(const Bounds& other) {
  has_null |= other.has_null;
  if (!other.has_value) return;
  if (!has_value) {
    has_value = true;
    min = other.min;
    max = other.max;
  } else if (min.index() != other.min.index()) {
    min = max = std::monostate();
  } else {
    if (Before(other.min, min)) min = other.min;
    if (Before(max, other.max)) max = other.max;
  }
}

}  // namespace upwell
