#pragma once

// Values as 64-bit keys: integers of 4 or 8 bytes are their own, and the rest are hashed.

#include <arrow/array.h>

#include <span>

#include "storage/digest.h"

namespace upwell {

inline uint64_t Scatter(uint64_t key) { return key * 0x9E3779B97F4A7C15U; }

inline bool IsSignedInteger(const arrow::DataType& type) {
  int width = ByteWidth(type);
  return (width == 4 || width == 8) &&
         (arrow::is_signed_integer(type.id()) || arrow::is_temporal(type.id()));
}

// Calls `use` with the values as numbers of their own width, if they are 4 or 8 bytes wide.
template <typename Use>
bool WithNumbers(const arrow::Array& values, const Use& use) {
  auto count = static_cast<size_t>(values.length());
  int width = ByteWidth(*values.type());
  if (width == 4) use(std::span(values.data()->GetValues<int32_t>(1), count));
  if (width == 8) use(std::span(values.data()->GetValues<int64_t>(1), count));
  return width == 4 || width == 8;
}

// Calls `visit` with each row's index and key. That of a NULL means nothing.
template <typename Visit>
void ForEachKey(const ArrayPtr& values, const Visit& visit) {
  auto each = [&](auto keys) {
    for (uint32_t row = 0; row < keys.size(); ++row) visit(row, int64_t{keys[row]});
  };
  if (WithNumbers(*values, each)) return;
  std::vector<Digest> digests = DigestRows({values}, 0);
  for (uint32_t row = 0; row < digests.size(); ++row) {
    visit(row, static_cast<int64_t>(digests[row].low));
  }
}

}  // namespace upwell
