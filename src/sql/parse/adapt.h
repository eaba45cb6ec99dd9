#pragma once

#include "sql/client.h"
#include "sql/parse/tokens.h"

namespace upwell::sql {

// Readies a parsed statement for DuckDB's binder: refuses by name what Upwell would not store or
// enforce, and fills in what Upwell does differently.
void AdaptStatement(Client& client, dd::SQLStatement& statement);

// Names the cause if these are the tokens of an UPDATE in another dialect, which does not parse.
void ExplainUnparsedUpdate(Tokens& tokens);

}  // namespace upwell::sql
