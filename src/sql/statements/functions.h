#pragma once

#include "sql/client.h"
#include "upwell/function.h"

namespace upwell::sql {

// Returns the version that the function has now.
int64_t CreateFunction(Client& client, FunctionSpec spec);

}  // namespace upwell::sql
