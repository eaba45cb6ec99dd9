#include "storage/bounds.h"

#include <arrow/array.h>
#include <arrow/util/endian.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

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

using TextKey = __uint128_t;
constexpr size_t kKeyBytes = sizeof(TextKey);

// The first 15 bytes and then the length, up to 16, as a number that sorts as the text does.
TextKey KeyOf(std::string_view text, const char* end_of_buffer) {
  static constexpr auto kMasks = [] {
    std::array<TextKey, kKeyBytes + 1> masks{};
    for (size_t size = 1; size <= kKeyBytes; ++size)
      masks.at(size) = ~TextKey{0} << (8 * (kKeyBytes - std::min(size, kKeyBytes - 1)));
    return masks;
  }();
  std::array<uint64_t, 2> words{};
  if (end_of_buffer - text.data() >= int{kKeyBytes}) {
    std::memcpy(words.data(), text.data(), kKeyBytes);
  } else {
    std::ranges::copy(text, reinterpret_cast<char*>(words.data()));
  }
  using arrow::bit_util::FromBigEndian;
  TextKey bytes = TextKey{FromBigEndian(words[0])} << 64 | FromBigEndian(words[1]);
  size_t size = std::min(text.size(), kKeyBytes);
  return (bytes & kMasks.at(size)) | size;
}

void SetTextLimits(const arrow::LargeBinaryArray& array, Bounds& bounds) {
  const int64_t* offsets = array.raw_value_offsets();
  const auto* bytes = reinterpret_cast<const char*>(array.raw_data());
  const char* end = bytes + offsets[array.length()];
  std::string_view min;
  std::string_view max;
  TextKey min_key = ~TextKey{0};
  TextKey max_key = 0;
  for (int64_t i = 0, count = array.length(); i < count; ++i) {
    if (bounds.has_null && array.IsNull(i)) continue;
    std::string_view value(bytes + offsets[i], offsets[i + 1] - offsets[i]);
    TextKey key = KeyOf(value, end);
    bool is_long = value.size() >= kKeyBytes;
    if (key < min_key || (is_long && key == min_key && value < min))
      std::tie(min, min_key) = std::pair(value, key);
    if (key > max_key || (is_long && key == max_key && max < value))
      std::tie(max, max_key) = std::pair(value, key);
  }
  bounds.min = std::string(min.substr(0, Bounds::kTextBytes));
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
