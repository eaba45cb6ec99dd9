#pragma once

#include <map>
#include <span>
#include <vector>

#include "base/ids.h"
#include "storage/bitmap.h"

namespace upwell {

// A set of row ids, held as one bitmap for each block of 2^32 ids.
class RowIdSet {
 public:
  // A fragment's range of ids never crosses a block, so its positions map to ids by one shift.
  static RowId FitRange(RowId first, uint64_t count);

  static RowIdSet Of(std::span<const RowId> ids);
  static RowIdSet FromPositions(RowId first, const Bitmap& positions);
  Bitmap ToPositions(RowId first, uint64_t count) const;

  bool empty() const { return blocks_.empty(); }
  uint64_t size() const;
  bool Contains(RowId id) const;
  // The `count` smallest.
  RowIdSet First(uint64_t count) const;
  // Ascending, both limits included.
  std::vector<RowId> ValuesBetween(RowId min, RowId max) const;
  std::vector<RowId> Values() const { return ValuesBetween(0, UINT64_MAX); }

  RowIdSet& operator|=(const RowIdSet& other);
  friend RowIdSet operator|(RowIdSet a, const RowIdSet& b) { return a |= b; }
  friend RowIdSet operator&(const RowIdSet& a, const RowIdSet& b);
  friend RowIdSet operator-(const RowIdSet& a, const RowIdSet& b);
  friend bool operator==(const RowIdSet&, const RowIdSet&) = default;

  static auto Members(auto& self) { return std::tie(self.blocks_); }

 private:
  Bitmap Block(uint32_t number) const;
  void Add(uint32_t number, const Bitmap& members);

  std::map<uint32_t, Bitmap> blocks_;
};

}  // namespace upwell
