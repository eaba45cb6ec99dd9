#pragma once

#include "sql/duckdb.h"

namespace upwell::sql {

// Has each of DuckDB's functions that is not known to be safe ask for an admin as it is bound,
// which is before it opens a file, and wherever it stands: in a view, a macro, a default or a
// subquery. Call it again once an extension has been loaded.
void GuardFunctions(dd::DatabaseInstance& database);

// Makes current_user and its synonyms give the session's user.
void RegisterCurrentUser(dd::DatabaseInstance& database);

}  // namespace upwell::sql
