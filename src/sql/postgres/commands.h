#pragma once

#include <optional>

#include "sql/parse/tokens.h"
#include "upwell/postgres.h"

namespace upwell::sql::postgres {

// Reads the housekeeping that PostgreSQL's clients send. Nothing if the statement is ordinary SQL.
std::optional<PostgresStatement> ReadCommand(Tokens& tokens);

}  // namespace upwell::sql::postgres
