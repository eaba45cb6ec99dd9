#include "storage/key_index.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "storage/keys.h"

namespace upwell {
namespace {

constexpr uint32_t kRowsPerBucket = 4;

// Twice, since one round leaves the keys of a regular series in few buckets.
uint64_t HashOf(int64_t key) { return Scatter(std::rotl(Scatter(key), 32)); }

}  // namespace

KeyIndex::KeyIndex(const std::vector<ArrayPtr>& column) {
  struct Row {
    uint32_t bucket;
    uint32_t entry;
  };
  uint32_t count = 0;
  for (const ArrayPtr& values : column) count += values->length();
  bucket_bits_ = std::max<unsigned>(std::bit_width(count / kRowsPerBucket), 2) - 1;
  row_mask_ = std::bit_ceil(count) - 1;
  starts_.resize((size_t{1} << bucket_bits_) + 1);

  std::vector<Row> rows;
  rows.reserve(count);
  uint32_t first = 0;
  for (const ArrayPtr& values : column) {
    bool has_nulls = values->null_count() > 0;
    ForEachKey(values, [&](uint32_t row, int64_t key) {
      if (has_nulls && values->IsNull(row)) return;
      rows.push_back({BucketOf(HashOf(key)), TagOf(HashOf(key)) | (first + row)});
      ++starts_[rows.back().bucket];
    });
    first += values->length();
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  entries_.resize(rows.size());
  for (Row row : rows) entries_[--starts_[row.bucket]] = row.entry;
}

bool KeyIndex::Find(int64_t key, size_t limit, Indices& rows) const {
  uint64_t hash = HashOf(key);
  const uint32_t* start = &starts_[BucketOf(hash)];
  if (start[1] - start[0] > limit) return false;
  for (uint32_t entry : std::span(entries_).subspan(start[0], start[1] - start[0])) {
    if ((entry & ~row_mask_) == TagOf(hash)) rows.push_back(entry & row_mask_);
  }
  return true;
}

}  // namespace upwell
