#pragma once

// When finding rows by value beats scanning for them.

#include <cstdint>

namespace upwell {

// Finding and fetching a row costs as much as scanning this many.
inline constexpr uint64_t kScatteredRowCost = 32;

}  // namespace upwell
