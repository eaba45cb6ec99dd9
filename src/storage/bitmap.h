#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/codec.h"

namespace upwell {

// A set of 32-bit numbers, cheap to copy.
class Bitmap {
 public:
  Bitmap() = default;
  static Bitmap Range(uint64_t begin, uint64_t end);
  static Bitmap Of(std::span<const uint32_t> values);

  bool empty() const { return size_ == 0; }
  uint64_t size() const { return size_; }
  uint32_t Min() const;
  uint32_t Max() const;
  bool Contains(uint32_t value) const;
  uint64_t CountIn(uint64_t begin, uint64_t end) const;
  bool Intersects(const Bitmap& other) const;

  // The members in [begin, end), ascending, each less `begin`.
  std::vector<uint32_t> OffsetsIn(uint64_t begin, uint64_t end) const;
  std::vector<uint32_t> Values() const { return OffsetsIn(0, uint64_t{1} << 32U); }
  Bitmap Shifted(int64_t by) const;
  // The `count` smallest members.
  Bitmap First(uint64_t count) const;
  // The members that have these ranks, the smallest having 0.
  Bitmap Select(std::span<const uint32_t> ranks) const;

  friend Bitmap operator|(const Bitmap& a, const Bitmap& b);
  friend Bitmap operator&(const Bitmap& a, const Bitmap& b);
  friend Bitmap operator-(const Bitmap& a, const Bitmap& b);
  friend Bitmap operator^(const Bitmap& a, const Bitmap& b);
  friend bool operator==(const Bitmap& a, const Bitmap& b);
  Bitmap& operator|=(const Bitmap& other);
  Bitmap& operator-=(const Bitmap& other) { return *this = *this - other; }

  void Encode(Encoder& out) const;
  static Bitmap Decode(Decoder& in);

 private:
  explicit Bitmap(void* owned);

  std::shared_ptr<const void> bits_;  // A Roaring bitmap, or null when empty.
  uint64_t size_ = 0;
};

}  // namespace upwell
