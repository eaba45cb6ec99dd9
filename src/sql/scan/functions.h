#pragma once

#include <string>

#include "sql/client.h"

namespace upwell::sql {

inline constexpr const char* kSystemSchema = "upwell";

// Adds the system views, registered data and changes() to what queries can read.
void RegisterTableFunctions(dd::DatabaseInstance& database);

dd::TableFunction SystemViewFunction();
bool IsSystemView(const std::string& name);

dd::TableFunction ArrowScanFunction();
dd::shared_ptr<dd::TableFunctionInfo> MakeArrowScanInfo(const ArrowSource& source);

dd::TableFunctionSet ChangesFunction();

}  // namespace upwell::sql
