#include "storage/value_filter.h"

#include <arrow/array.h>

#include <algorithm>
#include <bit>
#include <string_view>

#include "storage/keys.h"

namespace upwell {
namespace {

constexpr uint64_t kBitsPerKey = 64;
constexpr uint64_t kMinBits = 1 << 16;

}  // namespace

ValueFilter::ValueFilter(const std::vector<ArrayPtr>& sought) {
  for (const ArrayPtr& values : sought) {
    are_integers_ = IsSignedInteger(*values->type());
    seeks_null_ |= values->null_count() > 0;
    ForEachKey(values, [&](uint32_t row, int64_t key) {
      if (values->IsValid(row)) keys_.push_back(key);
    });
  }
  std::ranges::sort(keys_);
  keys_.erase(std::unique(keys_.begin(), keys_.end()), keys_.end());
  uint64_t bit_count = std::bit_ceil(std::max(kMinBits, keys_.size() * kBitsPerKey));
  shift_ = std::countl_zero(bit_count) + 1;
  bits_.resize(bit_count / 64);
  for (int64_t key : keys_) {
    uint64_t bit = Scatter(key) >> shift_;
    bits_[bit / 64] |= uint64_t{1} << (bit % 64);
  }
}

bool ValueFilter::MayHold(uint64_t key) const {
  uint64_t bit = Scatter(key) >> shift_;
  return (bits_[bit / 64] >> (bit % 64) & 1U) != 0;
}

bool ValueFilter::MayMatch(const Bounds& bounds) const {
  if (seeks_null_ && bounds.has_null) return true;
  const auto* min = std::get_if<int64_t>(&bounds.min);
  if (!are_integers_ || min == nullptr) return bounds.has_value;
  auto first = std::ranges::lower_bound(keys_, *min);
  return first != keys_.end() && *first <= std::get<int64_t>(bounds.max);
}

Indices ValueFilter::Select(const ArrayPtr& values) const {
  Indices selected;
  if (values->null_count() == 0) {
    ForEachKey(values, [&](uint32_t row, int64_t key) {
      if (MayHold(key)) selected.push_back(row);
    });
  } else {
    ForEachKey(values, [&](uint32_t row, int64_t key) {
      if (values->IsNull(row) ? seeks_null_ : MayHold(key)) selected.push_back(row);
    });
  }
  return selected;
}

Indices ValueFilter::Bisect(const ArrayPtr& values) const {
  Indices found;
  if (!are_integers_) return found;
  WithNumbers(*values, [&](auto numbers) {
    size_t low = 0;
    for (auto key = std::ranges::lower_bound(keys_, numbers.front());
         key != keys_.end() && *key <= numbers.back(); ++key) {
      // Written out, since the library's search may assume an order that is not there.
      for (size_t high = numbers.size() - 1; low < high;) {
        size_t middle = (low + high) / 2;
        numbers[middle] < * key ? low = middle + 1 : high = middle;
      }
      if (numbers[low] == *key) found.push_back(low);
    }
  });
  return found;
}

}  // namespace upwell
