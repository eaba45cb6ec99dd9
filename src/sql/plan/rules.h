#pragma once

#include "sql/duckdb.h"

namespace upwell::sql {

// Has every bound plan checked and completed before DuckDB optimizes it. The rules hold on the
// plan, and not on the statement's type, so that no spelling of a write gets around them.
void RegisterPlanRules(dd::DatabaseInstance& database);

[[noreturn]] void RefuseExplainAnalyze();

}  // namespace upwell::sql
