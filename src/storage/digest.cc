#include "storage/digest.h"

#include <arrow/array.h>

#include <utility>

#define XXH_INLINE_ALL
#include <arrow/vendored/xxhash.h>

namespace upwell {
namespace {

Digest DigestOf(const void* bytes, size_t size, uint64_t seed) {
  XXH128_hash_t hash = XXH3_128bits_withSeed(bytes, size, seed);
  return {hash.low64, hash.high64};
}

uint64_t SeedOfPart(uint64_t seed, uint64_t part) { return DigestOf(&part, sizeof part, seed).low; }

// Each column has a seed of its own, so the sum of a row's digests depends on where each value is.
void AddDigests(const ArrayPtr& column, uint64_t seed, std::vector<Digest>& sums) {
  ArrayPtr values = WithoutDictionary(column);
  auto add = [&](const auto& digest_at) {
    bool has_nulls = values->null_count() > 0;
    for (int64_t row = 0; row < values->length(); ++row) {
      if (has_nulls && values->IsNull(row)) continue;
      Digest digest = digest_at(row);
      sums[row].low += digest.low;
      sums[row].high += digest.high;
    }
  };
  if (int64_t width = ByteWidth(*values->type()); width > 0) {
    const auto* bytes = values->data()->GetValues<uint8_t>(1, values->offset() * width);
    add([&](int64_t row) { return DigestOf(bytes + row * width, width, seed); });
  } else if (const auto* flags = dynamic_cast<const arrow::BooleanArray*>(values.get())) {
    add([&](int64_t row) {
      bool flag = flags->Value(row);
      return DigestOf(&flag, 1, seed);
    });
  } else if (const auto* record = dynamic_cast<const arrow::StructArray*>(values.get())) {
    std::vector<Digest> members = DigestRows(record->fields(), seed);
    add([&](int64_t row) { return DigestOf(&members[row], sizeof(Digest), seed); });
  } else if (const auto* list = dynamic_cast<const arrow::LargeListArray*>(values.get())) {
    int64_t first = list->value_offset(0);
    std::vector<Digest> elements = DigestRows(
        {list->values()->Slice(first, list->value_offset(list->length()) - first)}, seed);
    add([&](int64_t row) {
      return DigestOf(elements.data() + (list->value_offset(row) - first),
                      list->value_length(row) * sizeof(Digest), seed);
    });
  } else {
    const auto& text = dynamic_cast<const arrow::LargeBinaryArray&>(*values);
    add([&](int64_t row) {
      return DigestOf(text.GetView(row).data(), text.value_length(row), seed);
    });
  }
}

}  // namespace

std::vector<Digest> DigestRows(const Batch& rows, uint64_t seed) {
  std::vector<Digest> digests(rows.front()->length());
  for (size_t column = 0; column < rows.size() && !digests.empty(); ++column) {
    AddDigests(rows[column], SeedOfPart(seed, column), digests);
  }
  return digests;
}

DigestIndex::Slot& DigestIndex::SlotOf(Digest digest) {
  for (size_t place = digest.high;; ++place) {
    Slot& slot = slots_[place & (slots_.size() - 1)];
    if (slot.first == kVacant || slot.digest == digest) return slot;
  }
}

void DigestIndex::Add(Digest digest, uint64_t number) {
  if (used_slots_ * 2 >= slots_.size()) {
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(slots_.size() * 2))) {
      if (slot.first != kVacant) SlotOf(slot.digest) = slot;
    }
  }
  Slot& slot = SlotOf(digest);
  if (slot.first == kVacant) {
    slot = {digest, kNone};
    ++used_slots_;
  }
  links_.push_back({number, std::exchange(slot.first, links_.size())});
  ++size_;
}

std::optional<uint64_t> DigestIndex::Take(Digest digest) {
  Slot& slot = SlotOf(digest);
  if (slot.first >= kVacant) return std::nullopt;
  --size_;
  return links_[std::exchange(slot.first, links_[slot.first].next)].number;
}

std::vector<uint64_t> DigestIndex::Remaining() const {
  std::vector<uint64_t> numbers;
  for (const Slot& slot : slots_) {
    for (size_t link = slot.first; link < kVacant; link = links_[link].next) {
      numbers.push_back(links_[link].number);
    }
  }
  return numbers;
}

}  // namespace upwell
