#pragma once

#include <vector>

#include "storage/arrays.h"

namespace upwell {

// Leads from a key to the rows of a column that have it, and rarely to one that does not. It takes
// about five bytes for each row.
class KeyIndex {
 public:
  explicit KeyIndex(const std::vector<ArrayPtr>& column);

  // Appends the rows. Returns false, having appended none, if they might be more than `limit`.
  bool Find(int64_t key, size_t limit, Indices& rows) const;
  int64_t bytes() const { return (std::ssize(starts_) + std::ssize(entries_)) * 4; }

 private:
  uint32_t BucketOf(uint64_t hash) const { return hash >> (64 - bucket_bits_); }
  uint32_t TagOf(uint64_t hash) const {
    return static_cast<uint32_t>(hash >> (32 - bucket_bits_)) & ~row_mask_;
  }

  unsigned bucket_bits_ = 0;
  uint32_t row_mask_ = 0;
  Indices starts_;   // Where each bucket's entries begin, and then where the last ends.
  Indices entries_;  // A row, under as many further bits of its hash as fit.
};

}  // namespace upwell
