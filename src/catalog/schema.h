#pragma once

#include "base/monitor.h"
#include "catalog/sql_connection.h"

namespace upwell {

inline constexpr int64_t kFormatVersion = 1;

// Makes an empty catalog.
void CreateTables(SqlConnection& sql);
// Fills an empty catalog with every row of another, of either kind.
void CopyRecords(SqlConnection& from, SqlConnection& to, Monitor& monitor);

}  // namespace upwell
