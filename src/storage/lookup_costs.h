#pragma once

// When finding rows by value beats scanning for them.

#include <cstdint>

namespace upwell {

// A smaller file is scanned about as fast as it is looked up in.
inline constexpr uint32_t kMinIndexedRows = 16 << 10;
// Finding and fetching a row costs as much as scanning this many.
inline constexpr uint64_t kScatteredRowCost = 32;

}  // namespace upwell
