#pragma once

#include "sql/catalog/table_entry.h"

namespace upwell::sql {

// Refuses an assignment to a computed column, or of a type that is not compatible with its column.
// `values` holds each assigned expression before its cast.
void JudgeAssignments(dd::ClientContext& context, const TableEntry& table,
                      dd::LogicalProjection& values, dd::LogicalUpdate& update);

}  // namespace upwell::sql
