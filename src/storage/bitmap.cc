#include "storage/bitmap.h"

#define ROARING_API_NOT_IN_GLOBAL_NAMESPACE
#include <roaring/roaring.h>

#include <numeric>

namespace upwell {

using namespace roaring::api;  // NOLINT(google-build-using-namespace): a C library's flat names

namespace {

const roaring_bitmap_t* Bits(const std::shared_ptr<const void>& bits) {
  return static_cast<const roaring_bitmap_t*>(bits.get());
}

}  // namespace

Bitmap::Bitmap(void* owned) {
  if (owned == nullptr) throw std::bad_alloc();
  auto* bits = static_cast<roaring_bitmap_t*>(owned);
  bits_ = std::shared_ptr<const roaring_bitmap_t>(bits, roaring_bitmap_free);
  size_ = roaring_bitmap_get_cardinality(bits);
  if (size_ == 0) bits_.reset();
}

Bitmap Bitmap::Range(uint64_t begin, uint64_t end) {
  return begin < end ? Bitmap(roaring_bitmap_from_range(begin, end, 1)) : Bitmap();
}

Bitmap Bitmap::Of(std::span<const uint32_t> values) {
  if (values.empty()) return {};
  bool is_range = values.back() - uint64_t{values.front()} + 1 == values.size();
  for (size_t i = 1; is_range && i < values.size(); ++i) is_range = values[i] == values[i - 1] + 1;
  if (is_range) return Range(values.front(), uint64_t{values.back()} + 1);
  return Bitmap(roaring_bitmap_of_ptr(values.size(), values.data()));
}

uint32_t Bitmap::Min() const { return roaring_bitmap_minimum(Bits(bits_)); }

uint32_t Bitmap::Max() const { return roaring_bitmap_maximum(Bits(bits_)); }

bool Bitmap::Contains(uint32_t value) const {
  return !empty() && roaring_bitmap_contains(Bits(bits_), value);
}

uint64_t Bitmap::CountIn(uint64_t begin, uint64_t end) const {
  return empty() || begin >= end ? 0 : roaring_bitmap_range_cardinality(Bits(bits_), begin, end);
}

bool Bitmap::Intersects(const Bitmap& other) const {
  return !empty() && !other.empty() && roaring_bitmap_intersect(Bits(bits_), Bits(other.bits_));
}

std::vector<uint32_t> Bitmap::OffsetsIn(uint64_t begin, uint64_t end) const {
  std::vector<uint32_t> offsets(CountIn(begin, end));
  if (offsets.size() == end - begin) {
    std::iota(offsets.begin(), offsets.end(), 0);
  } else if (!offsets.empty()) {
    roaring_uint32_iterator_t iterator;
    roaring_iterator_init(Bits(bits_), &iterator);
    roaring_uint32_iterator_move_equalorlarger(&iterator, begin);
    roaring_uint32_iterator_read(&iterator, offsets.data(), offsets.size());
    for (uint32_t& offset : offsets) offset -= begin;
  }
  return offsets;
}

Bitmap Bitmap::Shifted(int64_t by) const {
  return empty() || by == 0 ? *this : Bitmap(roaring_bitmap_add_offset(Bits(bits_), by));
}

Bitmap Bitmap::First(uint64_t count) const {
  if (count >= size_) return *this;
  uint32_t first_left_out = 0;
  roaring_bitmap_select(Bits(bits_), count, &first_left_out);
  return *this & Range(0, first_left_out);
}

Bitmap Bitmap::Select(std::span<const uint32_t> ranks) const {
  std::vector<uint32_t> members(ranks.size());
  for (size_t i = 0; i < ranks.size(); ++i)
    roaring_bitmap_select(Bits(bits_), ranks[i], &members[i]);
  return Of(members);
}

Bitmap operator|(const Bitmap& a, const Bitmap& b) {
  if (a.empty() || a.bits_ == b.bits_) return b;
  return b.empty() ? a : Bitmap(roaring_bitmap_or(Bits(a.bits_), Bits(b.bits_)));
}

Bitmap& Bitmap::operator|=(const Bitmap& other) {
  if (bits_.use_count() != 1 || other.empty() || this == &other) return *this = *this | other;
  // No copy shares them. Taking a count of them orders this after the last copy's reads.
  auto* bits = const_cast<roaring_bitmap_t*>(Bits(std::shared_ptr(bits_)));  // NOLINT
  roaring_bitmap_or_inplace(bits, Bits(other.bits_));
  size_ = roaring_bitmap_get_cardinality(bits);
  return *this;
}

Bitmap operator&(const Bitmap& a, const Bitmap& b) {
  if (a.empty() || a.bits_ == b.bits_) return a;
  return b.empty() ? b : Bitmap(roaring_bitmap_and(Bits(a.bits_), Bits(b.bits_)));
}

Bitmap operator-(const Bitmap& a, const Bitmap& b) {
  if (a.bits_ == b.bits_) return {};
  return a.Intersects(b) ? Bitmap(roaring_bitmap_andnot(Bits(a.bits_), Bits(b.bits_))) : a;
}

Bitmap operator^(const Bitmap& a, const Bitmap& b) {
  if (a.bits_ == b.bits_) return {};
  if (a.size_ > b.size_) return b ^ a;
  // Mostly one set has grown from the other, and then a difference is the same, and much quicker.
  Bitmap added = b - a;
  return added.size_ == b.size_ - a.size_ ? added : added | (a - b);
}

bool operator==(const Bitmap& a, const Bitmap& b) {
  return a.bits_ == b.bits_ ||
         (a.size_ == b.size_ && roaring_bitmap_equals(Bits(a.bits_), Bits(b.bits_)));
}

void Bitmap::Encode(Encoder& out) const {
  std::string bytes;
  if (!empty()) {
    std::unique_ptr<roaring_bitmap_t, decltype(&roaring_bitmap_free)> compact(
        roaring_bitmap_copy(Bits(bits_)), roaring_bitmap_free);
    if (!compact) throw std::bad_alloc();
    roaring_bitmap_run_optimize(compact.get());
    bytes.resize(roaring_bitmap_portable_size_in_bytes(compact.get()));
    roaring_bitmap_portable_serialize(compact.get(), bytes.data());
  }
  out.Put(bytes);
}

Bitmap Bitmap::Decode(Decoder& in) {
  std::string_view bytes = in.GetBytes();
  if (bytes.empty()) return {};
  roaring_bitmap_t* bits = roaring_bitmap_portable_deserialize_safe(bytes.data(), bytes.size());
  if (bits == nullptr) Decoder::Fail();
  const char* reason = nullptr;
  if (!roaring_bitmap_internal_validate(bits, &reason)) {
    roaring_bitmap_free(bits);
    Decoder::Fail();
  }
  return Bitmap(bits);
}

}  // namespace upwell
