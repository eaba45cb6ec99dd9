#pragma once

#include "sql/client.h"

namespace upwell::sql {

// Tells the transaction which tables the plan reads and, for those whose conflicts are judged by
// row, which rows each read could match.
void NoteReads(Client& client, dd::LogicalOperator& plan);

}  // namespace upwell::sql
