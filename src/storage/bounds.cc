#include "storage/bounds.h"

#include <arrow/array.h>
#include <arrow/util/endian.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>

#include "storage/vectorized.h"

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

// Integers that sort as the numbers do, -0 before 0, since only integers' extremes vectorize. It is
// its own inverse.
template <typename Bits, bool IsFloat>
Bits SortKey(Bits bits) {
  if constexpr (IsFloat) return bits < 0 ? bits ^ std::numeric_limits<Bits>::max() : bits;
  return bits;
}

template <typename Bits, bool IsFloat>
[[gnu::always_inline]] inline std::pair<Bits, Bits> KeyRange(const arrow::Array& array,
                                                             bool has_null) {
  const auto* values = array.data()->GetValues<Bits>(1);
  Bits min = std::numeric_limits<Bits>::max();
  Bits max = std::numeric_limits<Bits>::min();
  int64_t count = array.length();
  for (int64_t i = 0; has_null && i < count; ++i) {
    if (array.IsNull(i)) continue;
    min = std::min(min, SortKey<Bits, IsFloat>(values[i]));
    max = std::max(max, SortKey<Bits, IsFloat>(values[i]));
  }
  for (int64_t i = 0; !has_null && i < count; ++i) {
    Bits key = SortKey<Bits, IsFloat>(values[i]);
    min = key < min ? key : min;
    max = key > max ? key : max;
  }
  return {min, max};
}

template <typename T>
[[gnu::always_inline]] inline void SetNumberLimits(const arrow::Array& array, Bounds& bounds) {
  if constexpr (std::is_floating_point_v<T>) {
    using Bits = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
    auto [min_key, max_key] = KeyRange<Bits, true>(array, bounds.has_null);
    double min = std::bit_cast<T>(SortKey<Bits, true>(min_key));
    double max = std::bit_cast<T>(SortKey<Bits, true>(max_key));
    // A NaN's key is at either end, by its sign.
    bounds.min = std::isnan(min) ? -HUGE_VAL : min;
    bounds.max = std::isnan(min) || std::isnan(max) ? std::nan("") : max;
  } else {
    auto [min, max] = KeyRange<T, false>(array, bounds.has_null);
    if (!std::in_range<int64_t>(max)) return;
    bounds.min = static_cast<int64_t>(+min);
    bounds.max = static_cast<int64_t>(+max);
  }
}

// The first eight bytes as a number that sorts as they do.
uint64_t PrefixOf(std::string_view text, const char* end_of_buffer) {
  uint64_t bytes = 0;
  if (end_of_buffer - text.data() >= 8) {
    std::memcpy(&bytes, text.data(), 8);
  } else {
    std::ranges::copy(text, reinterpret_cast<char*>(&bytes));
  }
  uint64_t prefix = arrow::bit_util::FromBigEndian(bytes);
  return text.size() >= 8 ? prefix : prefix & ~(UINT64_MAX >> (8 * text.size()));
}

void SetTextLimits(const arrow::LargeBinaryArray& array, Bounds& bounds) {
  const char* end = array.data()->GetValues<char>(2, array.value_offset(array.length()));
  std::optional<std::string_view> min;
  std::string_view max;
  uint64_t min_prefix = UINT64_MAX;
  uint64_t max_prefix = 0;
  // A short value is told by its prefix and its length, which saves the full comparison.
  auto less = [](std::string_view a, std::string_view b) {
    return std::min(a.size(), b.size()) <= 8 ? a.size() < b.size() : a < b;
  };
  for (int64_t i = 0; i < array.length(); ++i) {
    if (bounds.has_null && array.IsNull(i)) continue;
    std::string_view value = array.GetView(i);
    uint64_t prefix = PrefixOf(value, end);
    if (prefix < min_prefix || (prefix == min_prefix && (!min || less(value, *min))))
      std::tie(min, min_prefix) = std::pair(value, prefix);
    if (prefix > max_prefix || (prefix == max_prefix && less(max, value)))
      std::tie(max, max_prefix) = std::pair(value, prefix);
  }
  bounds.min = std::string(min.value_or("").substr(0, Bounds::kTextBytes));
  bounds.max = std::string(max.substr(0, Bounds::kTextBytes));
}

UPWELL_VECTORIZED void SetLimits(const arrow::Array& array, Bounds& bounds) {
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
}

}  // namespace

Bounds Bounds::Of(const arrow::Array& array) {
  Bounds bounds{array.null_count() > 0, array.null_count() < array.length(), {}, {}};
  if (bounds.has_value) SetLimits(array, bounds);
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
