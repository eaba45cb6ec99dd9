#pragma once

#include <memory>
#include <string>

#include "derived/evaluator.h"
#include "sql/client.h"

namespace upwell::sql {

// Computed fields, without their ids: one, or one for each member of the expression's STRUCT.
// Refuses an expression that is not deterministic and row-local.
std::vector<Field> DeclareComputed(Client& client, const Object& table, const Schema& schema,
                                   const std::vector<std::string>& names,
                                   const std::string& expression);
// The same column over another schema. Throws if it does not bind there.
Field RebindComputed(Client& client, const Schema& schema, const Field& field);

const Field& RequireComputed(const Schema& schema, const std::string& column);

std::unique_ptr<CellFunction> CompileComputed(Engine& engine, const Schema& schema,
                                              const Field& field);

}  // namespace upwell::sql
