#pragma once

#include "sql/cursor.h"

namespace upwell::sql {

// Answers `SELECT columns FROM table WHERE key = value` on this thread, if the key is ascending and
// few rows match. DuckDB binds it, but its optimizer and executor would take longer than the read.
// Null for any other statement.
CursorPtr TryPointRead(const std::shared_ptr<Client>& client, const dd::SQLStatement& statement,
                       const Parameters& parameters);

}  // namespace upwell::sql
