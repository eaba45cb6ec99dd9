#pragma once

#include <memory>

#include "derived/evaluator.h"
#include "sql/client.h"

namespace upwell::sql {

// Runs an expression over inputs of these types, which it refers to by position. `client` stays
// with the result, and needs a DuckDB transaction now.
std::unique_ptr<CellFunction> MakeCellProgram(std::shared_ptr<Client> client,
                                              ExpressionPtr expression, Types input_types);

}  // namespace upwell::sql
