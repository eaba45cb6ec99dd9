#pragma once

#include "sql/duckdb.h"
#include "storage/bounds.h"

namespace upwell::sql {

dd::BaseStatistics ToStatistics(const Bounds& bounds, const dd::LogicalType& type);

}  // namespace upwell::sql
