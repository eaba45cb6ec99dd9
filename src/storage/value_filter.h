#pragma once

#include <vector>

#include "storage/bounds.h"

namespace upwell {

// Picks out the values of a column that may be among some sought ones. It errs only by picking too
// many, and compares bit for bit. Thread-safe.
class ValueFilter {
 public:
  // The arrays must have the column's type.
  explicit ValueFilter(const std::vector<ArrayPtr>& sought);

  const std::vector<int64_t>& keys() const { return keys_; }

  bool MayMatch(const Bounds& bounds) const;
  Indices Select(const ArrayPtr& values) const;
  // A quick look, which finds the first of each sought integer if the values are ascending.
  Indices Bisect(const ArrayPtr& values) const;

 private:
  bool MayHold(uint64_t key) const;

  bool seeks_null_ = false;
  bool are_integers_ = false;
  std::vector<int64_t> keys_;  // Ascending. The integers themselves, or else hashes.
  std::vector<uint64_t> bits_;
  unsigned shift_ = 0;
};

}  // namespace upwell
