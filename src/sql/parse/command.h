#pragma once

#include <string>

#include "sql/client.h"
#include "sql/parse/tokens.h"

namespace upwell::sql {

// The kind of a statement, as PostgreSQL's command tags name it.
std::string CommandOf(Tokens& tokens);
// The first words do not tell the kind of every query or write, as after WITH or EXECUTE.
void CorrectCommand(Client& client, const dd::SQLStatement& statement, std::string& command);

}  // namespace upwell::sql
