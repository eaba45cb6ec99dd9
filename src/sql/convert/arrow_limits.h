#pragma once

#include "sql/duckdb.h"

namespace upwell::sql {

// Whether the type has values that Arrow cannot hold.
bool HasArrowLimits(const dd::LogicalType& type);
// Throws a conversion error for a value that DuckDB would alter on its way to Arrow.
void RequireArrowCanHold(dd::DataChunk& chunk);

}  // namespace upwell::sql
