#pragma once

#include <optional>
#include <vector>

#include "storage/arrays.h"

namespace upwell {

// 128 bits that stand for a row's values, bit for bit. With a random seed, rows that differ never
// share one in practice.
struct Digest {
  uint64_t low = 0;
  uint64_t high = 0;
  bool operator==(const Digest&) const = default;
};

// The batch needs at least one column.
std::vector<Digest> DigestRows(const Batch& rows, uint64_t seed);

// Numbers filed under digests, any number under each.
class DigestIndex {
 public:
  void Add(Digest digest, uint64_t number);
  // Removes one of the numbers that the digest has.
  std::optional<uint64_t> Take(Digest digest);
  uint64_t size() const { return size_; }
  // Those that have not been taken, in no order.
  std::vector<uint64_t> Remaining() const;

 private:
  static constexpr size_t kNone = SIZE_MAX;
  static constexpr size_t kVacant = SIZE_MAX - 1;
  struct Slot {
    Digest digest;
    size_t first = kVacant;
  };
  struct Link {
    uint64_t number;
    size_t next;
  };

  Slot& SlotOf(Digest digest);

  std::vector<Slot> slots_{64};
  size_t used_slots_ = 0;
  std::vector<Link> links_;
  uint64_t size_ = 0;
};

}  // namespace upwell
