#pragma once

#include <optional>

#include "sql/duckdb.h"
#include "storage/value_filter.h"

namespace upwell::sql {

// The only values that can meet a scan's condition on a column, if it lists them, as `=`, `IN` and
// a join with few rows do.
std::optional<ValueFilter> SoughtValues(const dd::Expression& condition,
                                        const dd::LogicalType& type);

}  // namespace upwell::sql
