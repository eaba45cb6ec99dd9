#pragma once

#include <string>
#include <vector>

#include "sql/session.h"

namespace upwell::sql {

// Runs a statement once for each set of parameters, and returns the number of rows changed. It is
// the body of one statement.
int64_t RunForEach(Session& session, const std::string& sql,
                   const std::vector<Parameters>& parameter_sets);

}  // namespace upwell::sql
