#pragma once

#include "sql/duckdb.h"

namespace upwell::sql {

// Has every bound plan checked and completed before DuckDB optimizes it. The rules hold on the
// plan, and not on the statement's type, so that no spelling of a write gets around them.
void RegisterPlanRules(dd::DatabaseInstance& database);

[[noreturn]] void RefuseExplainAnalyze();

// The binder leaves the subqueries of an outer join's condition inside it, where no walk of the
// operators finds their scans. This makes operators of them.
void PlanSubqueries(dd::Binder& binder, dd::unique_ptr<dd::LogicalOperator>& plan);

}  // namespace upwell::sql
