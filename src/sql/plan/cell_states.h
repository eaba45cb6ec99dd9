#pragma once

#include "sql/duckdb.h"

namespace upwell::sql {

dd::ScalarFunction CellStateFunction();

// Points each cell_state(c) at the column's states. In a plan that writes, also makes each other
// use of a computed column fail on a cell that is pending or failed.
void ResolveCellStates(dd::LogicalOperator& plan, bool writes);

}  // namespace upwell::sql
