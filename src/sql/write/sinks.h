#pragma once

// The operators at the top of each writing plan.

#include "sql/duckdb.h"

namespace upwell::sql {

dd::PhysicalOperator& PlanCreateTableSink(dd::ClientContext& context,
                                          dd::PhysicalPlanGenerator& planner,
                                          dd::LogicalCreateTable& op, dd::PhysicalOperator& rows);
dd::PhysicalOperator& PlanInsertSink(dd::ClientContext& context, dd::PhysicalPlanGenerator& planner,
                                     dd::LogicalInsert& op, dd::PhysicalOperator& rows);
dd::PhysicalOperator& PlanUpdateSink(dd::ClientContext& context, dd::PhysicalPlanGenerator& planner,
                                     dd::LogicalUpdate& op, dd::PhysicalOperator& rows);
dd::PhysicalOperator& PlanDeleteSink(dd::ClientContext& context, dd::PhysicalPlanGenerator& planner,
                                     dd::LogicalDelete& op, dd::PhysicalOperator& rows);
dd::PhysicalOperator& PlanMergeSink(dd::ClientContext& context, dd::PhysicalPlanGenerator& planner,
                                    dd::LogicalMergeInto& op, dd::PhysicalOperator& rows);

}  // namespace upwell::sql
