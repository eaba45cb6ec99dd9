#pragma once

// A version of a table, in parts that other processes read without its catalog.

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "sql/parse/tokens.h"
#include "sql/session.h"
#include "upwell/table_parts.h"

namespace upwell::sql {

// The body of one statement.
TableParts SplitTable(Session& session, const NameParts& name,
                      const std::vector<std::string>& columns, int64_t wanted_parts);

std::vector<std::shared_ptr<arrow::RecordBatch>> ReadTablePart(std::string_view description);

}  // namespace upwell::sql
