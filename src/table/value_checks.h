#pragma once

#include "table/schema.h"

namespace upwell {

// Throws if a value is too large, has text that is not UTF-8, or is NULL in a NOT NULL column.
void CheckValues(const Field& field, const arrow::Array& values);

}  // namespace upwell
