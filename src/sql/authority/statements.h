#pragma once

// What DuckDB may do for a user who is not an admin. All that is not named here is refused. Rights
// to tables are checked as they are looked up, and functions are guarded as they are bound.

#include "sql/client.h"

namespace upwell::sql {

// Before binding, which for some statements opens files.
void AuthorizeStatement(Client& client, dd::SQLStatement& statement);
// After binding. Attached databases have no grants, so they are for admins.
void AuthorizeDatabases(Client& client, dd::Binder& binder);
// For a name in FROM that no table has, which DuckDB would go on to look for among the files.
void AuthorizeUnknownName(Client& client, const dd::QualifiedName& name);

// Whether any database is attached that is not a workspace.
bool HasAttachedDatabases(dd::ClientContext& context);

// Throws a shorter error if this one may name what the user cannot see.
void RequireNoHiddenNames(Client& client, const Error& error);

}  // namespace upwell::sql
