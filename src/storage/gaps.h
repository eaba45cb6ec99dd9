#pragma once

#include "storage/arrays.h"

namespace upwell {

// Whether the array is small numbers or dictionary codes with no NULL, which move fast in runs.
bool CanCloseGaps(const arrow::Array& array);
// A copy of such an array without the values at the ascending `gaps`.
ArrayPtr CloseGaps(const arrow::Array& array, std::span<const uint32_t> gaps);

}  // namespace upwell
