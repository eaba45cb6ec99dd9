#include "storage/row_id_set.h"

namespace upwell {
namespace {

constexpr uint64_t kBlockSize = uint64_t{1} << 32U;

uint32_t BlockOf(RowId id) { return id / kBlockSize; }
uint32_t OffsetOf(RowId id) { return id % kBlockSize; }

}  // namespace

RowId RowIdSet::FitRange(RowId first, uint64_t count) {
  return OffsetOf(first) + count <= kBlockSize ? first : (BlockOf(first) + 1) * kBlockSize;
}

RowIdSet RowIdSet::Of(std::span<const RowId> ids) {
  std::map<uint32_t, std::vector<uint32_t>> offsets;
  for (size_t i = 0; i < ids.size();) {
    uint32_t block = BlockOf(ids[i]);
    std::vector<uint32_t>& members = offsets[block];
    for (; i < ids.size() && BlockOf(ids[i]) == block; ++i) members.push_back(OffsetOf(ids[i]));
  }
  RowIdSet set;
  for (const auto& [block, members] : offsets) set.Add(block, Bitmap::Of(members));
  return set;
}

RowIdSet RowIdSet::FromPositions(RowId first, const Bitmap& positions) {
  RowIdSet set;
  set.Add(BlockOf(first), positions.Shifted(OffsetOf(first)));
  return set;
}

Bitmap RowIdSet::ToPositions(RowId first, uint64_t count) const {
  Bitmap block = Block(BlockOf(first));
  int64_t begin = OffsetOf(first);
  if (block.CountIn(begin, begin + count) == 0) return {};
  return (block & Bitmap::Range(begin, begin + count)).Shifted(-begin);
}

uint64_t RowIdSet::size() const {
  uint64_t size = 0;
  for (const auto& [number, members] : blocks_) size += members.size();
  return size;
}

bool RowIdSet::Contains(RowId id) const {
  auto block = blocks_.find(BlockOf(id));
  return block != blocks_.end() && block->second.Contains(OffsetOf(id));
}

std::vector<RowId> RowIdSet::ValuesBetween(RowId min, RowId max) const {
  std::vector<RowId> ids;
  for (const auto& [number, members] : blocks_) {
    if (number < BlockOf(min) || number > BlockOf(max)) continue;
    uint64_t begin = number == BlockOf(min) ? OffsetOf(min) : 0;
    uint64_t end = number == BlockOf(max) ? uint64_t{OffsetOf(max)} + 1 : kBlockSize;
    for (uint32_t offset : members.OffsetsIn(begin, end)) {
      ids.push_back(number * kBlockSize + begin + offset);
    }
  }
  return ids;
}

RowIdSet RowIdSet::First(uint64_t count) const {
  RowIdSet first;
  for (const auto& [number, members] : blocks_)
    first.Add(number, members.First(count - first.size()));
  return first;
}

RowIdSet& RowIdSet::operator|=(const RowIdSet& other) {
  for (const auto& [number, members] : other.blocks_) Add(number, members);
  return *this;
}

RowIdSet operator&(const RowIdSet& a, const RowIdSet& b) {
  RowIdSet both;
  for (const auto& [number, members] : a.blocks_) both.Add(number, members & b.Block(number));
  return both;
}

RowIdSet operator-(const RowIdSet& a, const RowIdSet& b) {
  RowIdSet rest;
  for (const auto& [number, members] : a.blocks_) rest.Add(number, members - b.Block(number));
  return rest;
}

Bitmap RowIdSet::Block(uint32_t number) const {
  auto block = blocks_.find(number);
  return block == blocks_.end() ? Bitmap() : block->second;
}

void RowIdSet::Add(uint32_t number, const Bitmap& members) {
  if (!members.empty()) blocks_[number] |= members;
}

}  // namespace upwell
