#pragma once

#include <cstdint>

#include "sql/duckdb.h"

namespace upwell::sql {

// Lets joins pass their keys to a scan while these are few beside its rows.
void AllowLookups(dd::ClientContext& context, uint64_t rows_of_largest_table);

}  // namespace upwell::sql
