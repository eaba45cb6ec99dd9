#pragma once

#include "sql/incremental/relation.h"

namespace upwell::sql::incremental {

struct Query {
  RelationPtr rows;
  Columns outputs;
  std::vector<std::shared_ptr<Source>> sources;
};

// Takes a bound plan whose subqueries are still correlated. The plan must outlive the result.
// Throws Unmaintainable.
Query FromPlan(dd::ClientContext& context, dd::LogicalOperator& plan);

}  // namespace upwell::sql::incremental
