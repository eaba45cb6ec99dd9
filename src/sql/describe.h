#pragma once

#include "sql/session.h"
#include "upwell/statement.h"

namespace upwell::sql {

// Call it within a statement. It changes nothing.
StatementInfo DescribeStatement(Session& session, const std::string& sql,
                                const std::vector<std::string>& parameter_types);

}  // namespace upwell::sql
