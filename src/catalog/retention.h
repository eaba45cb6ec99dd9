#pragma once

#include "base/ids.h"
#include "catalog/sql_connection.h"

namespace upwell {

// The oldest version whose commit is stamped after that time. A clock that was set back can make it
// older than some that are stamped before.
inline std::optional<TableVersion> FirstVersionAfter(SqlConnection& sql, ObjectId table,
                                                     Instant time) {
  return sql.Scalar<TableVersion>(
      R"(SELECT version FROM commits WHERE table_id = ? AND operation IS NOT NULL
                                     AND committed_at > ? ORDER BY version LIMIT 1)",
      {table, time});
}

}  // namespace upwell
