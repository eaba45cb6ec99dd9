#pragma once

#include <string>
#include <vector>

#include "base/ids.h"
#include "catalog/sql_connection.h"

namespace upwell {

// Why a computed cell last failed. It outlives the failure until VACUUM removes it.
struct RowError {
  FieldId field{};
  RowId row = 0;
  JobId job{};
  std::string message;
};

inline void WriteRowError(SqlConnection& sql, ObjectId table, const RowError& error) {
  sql.Run(R"(INSERT INTO row_errors VALUES (?, ?, ?, ?, ?) ON CONFLICT (table_id, field_id, row_id)
             DO UPDATE SET job_id = excluded.job_id, message = excluded.message)",
          {table, error.field, error.row, error.job, error.message});
}

inline std::vector<RowError> ReadRowErrors(SqlConnection& sql, ObjectId table) {
  std::vector<RowError> errors;
  sql.Run(R"(SELECT field_id, row_id, job_id, message FROM row_errors WHERE table_id = ?
             ORDER BY field_id, row_id)",
          {table}, [&](const SqlRow& row) {
            RowError& error = errors.emplace_back();
            row.Into(error.field, error.row, error.job, error.message);
          });
  return errors;
}

inline void DeleteRowError(SqlConnection& sql, ObjectId table, const RowError& error) {
  sql.Run(
      "DELETE FROM row_errors WHERE table_id = ? AND field_id = ? AND row_id = ? AND job_id = ?",
      {table, error.field, error.row, error.job});
}

}  // namespace upwell
