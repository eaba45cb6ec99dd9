// The part of FileReader that finds rows by value.

#include <algorithm>
#include <atomic>
#include <bit>
#include <numeric>

#include "storage/file_reader.h"
#include "storage/keys.h"
#include "storage/lookup_costs.h"

namespace upwell {
namespace {

bool HasFewValues(const StoredColumn& column) {
  const auto* min = std::get_if<int64_t>(&column.bounds.min);
  return column.is_dictionary ||
         (min != nullptr &&
          static_cast<uint64_t>(std::get<int64_t>(column.bounds.max)) - *min < 1024);
}

}  // namespace

std::optional<Indices> FileReader::LookUp(const DataFile& file, const StoredColumn& column,
                                          const ValueFilter& sought) {
  Indices rows;
  if (!sought.MayMatch(column.bounds)) return rows;
  size_t limit = file.rows / kScatteredRowCost;
  if (file.rows < kMinIndexedRows || sought.keys().size() > limit) return std::nullopt;
  if (column.is_ascending) {
    for (int64_t key : sought.keys()) {
      uint32_t begin = LowerBound(file, column, key);
      uint32_t end = key == INT64_MAX ? file.rows : LowerBound(file, column, key + 1);
      if (rows.size() + (end - begin) > limit) return std::nullopt;
      for (uint32_t row = begin; row < end; ++row) rows.push_back(row);
    }
    return rows;
  }
  std::shared_ptr<KeyIndex> index = HasFewValues(column) ? nullptr : IndexOf(file, column);
  if (!index) return std::nullopt;
  for (int64_t key : sought.keys()) {
    if (!index->Find(key, limit - rows.size(), rows)) return std::nullopt;
  }
  std::ranges::sort(rows);
  rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
  return rows;
}

uint32_t FileReader::LowerBound(const DataFile& file, const StoredColumn& column, int64_t key) {
  auto limit = [&](uint32_t group, Bounds::Limit Bounds::* which) {
    return std::get<int64_t>(column.BoundsOf(group).*which);
  };
  uint32_t group = 0;
  while (group < file.GroupCount() && limit(group, &Bounds::max) < key) ++group;
  if (group == file.GroupCount()) return file.rows;
  uint32_t low = file.GroupBegin(group);
  uint32_t high = file.GroupEnd(group);
  int64_t min = limit(group, &Bounds::min);
  if (key <= min) return low;

  // The first guess takes the values to be evenly spaced, as ids are.
  auto above_min = [&](int64_t value) {
    return static_cast<double>(static_cast<uint64_t>(value) - min);
  };
  auto guess = static_cast<uint32_t>(low + above_min(key) / above_min(limit(group, &Bounds::max)) *
                                               (high - low - 1));
  for (; low < high; guess = std::midpoint(low, high)) {
    Part part = ReadPart(file, column, guess, guess, 1);
    uint32_t found = part.begin;
    WithNumbers(*part.values, [&](auto numbers) {
      found += std::lower_bound(numbers.begin(), numbers.end(), key) - numbers.begin();
    });
    if (found > part.begin) low = found;
    if (found < part.end()) high = found;
  }
  return low;
}

std::shared_ptr<KeyIndex> FileReader::IndexOf(const DataFile& file, const StoredColumn& column) {
  if (auto index = cache_.Find(KeyOf(file, column, kKeyIndex)))
    return std::static_pointer_cast<KeyIndex>(index);
  Cache::Key count_key = KeyOf(file, column, kLookupCount);
  auto scans = std::static_pointer_cast<std::atomic<uint32_t>>(cache_.Find(count_key));
  if (!scans) {
    cache_.InsertProtected(count_key, std::make_shared<std::atomic<uint32_t>>(1), 0);
    return nullptr;
  }
  // The second lookup builds it. One that the cache does not keep is built ever more rarely.
  if (!std::has_single_bit(++*scans)) return nullptr;
  std::vector<ArrayPtr> groups;
  groups.reserve(file.GroupCount());
  for (uint32_t group = 0; group < file.GroupCount(); ++group)
    groups.push_back(ReadGroup(file, column, group));
  auto index = std::make_shared<KeyIndex>(groups);
  cache_.InsertProtected(KeyOf(file, column, kKeyIndex), index, index->bytes());
  return index;
}

}  // namespace upwell
