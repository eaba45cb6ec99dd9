#pragma once

#include <cstdint>

#include "storage/arrays.h"

namespace upwell {

// Both limits are included.
struct IntegerRange {
  int64_t min = INT64_MIN;
  int64_t max = INT64_MAX;
};

// The indices of the values in the range, for signed integers of 32 or 64 bits.
Indices SelectRange(const arrow::Array& values, IntegerRange range);

}  // namespace upwell
