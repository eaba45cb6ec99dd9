#pragma once

// Where sessions of PostgreSQL's clients differ from the rest.

#include "sql/session.h"

namespace upwell::sql {

// Once, as the engine starts.
void RegisterPostgresFunctions(dd::DatabaseInstance& instance);
// Once for each session, as a statement with an admin's rights.
void StartPostgresSession(Session& session);
// Null, with nothing done, unless the statement is one that only PostgreSQL has. If the statement
// `only_describes`, this changes nothing and just gives the columns.
CursorPtr RunPostgresStatement(Session& session, Tokens& tokens);
// Each statement that DuckDB has parsed, before it is bound.
void AdaptPostgresStatement(Client& client, dd::SQLStatement& statement);

}  // namespace upwell::sql
