#include "storage/range_filter.h"

#include <arrow/array.h>

#include <array>
#include <bit>
#include <cstring>

#include "storage/vectorized.h"

namespace upwell {
namespace {

constexpr size_t kBlock = 64;
constexpr size_t kCacheLineBytes = 64;
constexpr size_t kBytesAhead = 4096;

// Compares a block at a time without a branch, and then visits the matches alone.
template <typename T>
[[gnu::always_inline]] inline void Select(const T* values, size_t count, T min, T width,
                                          Indices& out) {
  size_t first = 0;
  for (; first + kBlock <= count; first += kBlock) {
    // The processor's own prefetching stops at each mispredicted branch below.
    for (size_t i = 0; i < kBlock * sizeof(T); i += kCacheLineBytes)
      __builtin_prefetch(reinterpret_cast<const char*>(values + first) + kBytesAhead + i);
    std::array<uint8_t, kBlock> matches;
    for (size_t i = 0; i < kBlock; ++i)
      matches[i] = static_cast<T>(values[first + i] - min) <= width;
    uint64_t mask = 0;
    for (size_t i = 0; i < kBlock; i += 8) {
      uint64_t bytes = 0;
      std::memcpy(&bytes, &matches[i], sizeof bytes);
      // The product gathers the low bit of each byte in its top byte.
      mask |= (bytes * 0x0102040810204080U) >> 56U << i;
    }
    for (; mask != 0; mask &= mask - 1) out.push_back(first + std::countr_zero(mask));
  }
  for (; first < count; ++first) {
    if (static_cast<T>(values[first] - min) <= width) out.push_back(first);
  }
}

UPWELL_VECTORIZED void Select32(const uint32_t* values, size_t count, uint32_t min, uint32_t width,
                                Indices& out) {
  Select(values, count, min, width, out);
}

UPWELL_VECTORIZED void Select64(const uint64_t* values, size_t count, uint64_t min, uint64_t width,
                                Indices& out) {
  Select(values, count, min, width, out);
}

}  // namespace

Indices SelectRange(const arrow::Array& values, IntegerRange range) {
  bool is_narrow = ByteWidth(*values.type()) == 4;
  if (is_narrow)
    range = {std::max<int64_t>(range.min, INT32_MIN), std::min<int64_t>(range.max, INT32_MAX)};
  Indices selected;
  if (range.min > range.max) return selected;
  uint64_t width = static_cast<uint64_t>(range.max) - static_cast<uint64_t>(range.min);
  if (is_narrow) {
    Select32(values.data()->GetValues<uint32_t>(1), values.length(), range.min, width, selected);
  } else {
    Select64(values.data()->GetValues<uint64_t>(1), values.length(), range.min, width, selected);
  }
  if (values.null_count() > 0)
    std::erase_if(selected, [&](uint32_t i) { return values.IsNull(i); });
  return selected;
}

}  // namespace upwell
