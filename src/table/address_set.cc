#include "table/address_set.h"

#include "base/text.h"

namespace upwell {
namespace {

constexpr unsigned kBlockBits = 16;

// A block holds two bytes for each row, or one bit for each position if that is less.
uint64_t BytesOf(const Bitmap& block) {
  return std::min<uint64_t>(block.size() * 2, (1U << kBlockBits) / 8);
}

}  // namespace

std::optional<Address> AddressSet::Add(std::span<const Address> addresses) {
  std::vector<Address> sorted;
  if (!std::ranges::is_sorted(addresses)) {
    sorted.assign(addresses.begin(), addresses.end());
    std::ranges::sort(sorted);
    addresses = sorted;
  }
  std::optional<Address> repeated;
  while (!addresses.empty()) {
    uint64_t block = addresses.front() >> kBlockBits;
    auto end = std::ranges::lower_bound(addresses, (block + 1) << kBlockBits);
    Indices positions(addresses.begin(), end);
    if (auto in_block = AddToBlock(block, positions)) repeated = in_block;
    addresses = addresses.subspan(positions.size());
  }
  return repeated;
}

std::optional<Address> AddressSet::AddToBlock(uint64_t block, const Indices& positions) {
  Bitmap added = Bitmap::Of(positions);
  std::optional<uint32_t> repeated;
  if (added.size() < positions.size()) repeated = *std::ranges::adjacent_find(positions);

  std::scoped_lock lock(mutex_);
  Bitmap& held = blocks_[block];
  if (held.Intersects(added)) repeated = (held & added).Min();
  Bitmap both = held | added;
  size_ += both.size() - held.size();
  bytes_ += BytesOf(both) - BytesOf(held);
  held = std::move(both);
  if (bytes_ > budget_bytes_) {
    throw LimitError(Concat(statement_, " ran out of address budget tracking which rows of ",
                            table_,
                            " it has acted on. Nothing was written. Change fewer rows at once, or "
                            "raise write.address_budget_bytes from ",
                            budget_bytes_, "."));
  }
  if (!repeated) return std::nullopt;
  return AddressOf(FragmentOf(block << kBlockBits), *repeated);
}

std::map<size_t, Bitmap> AddressSet::ByFragment() const {
  std::map<size_t, Bitmap> fragments;
  for (const auto& [block, positions] : blocks_) {
    fragments[FragmentOf(block << kBlockBits)] |= positions;
  }
  return fragments;
}

}  // namespace upwell
