#pragma once

#include "sql/incremental/relation.h"

namespace upwell::sql::incremental {

// A plan for DuckDB to optimize and run, which gives `outputs` and computes nothing else.
dd::unique_ptr<dd::LogicalOperator> ToPlan(Client& client, const Relation& rows,
                                           const Columns& outputs);

}  // namespace upwell::sql::incremental
