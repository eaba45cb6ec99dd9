#pragma once

#include <string>

#include "sql/client.h"

namespace upwell::sql {

inline constexpr const char* kSystemSchema = "upwell";
// The table function that reads registered data.
inline constexpr const char* kArrowScanName = "upwell_arrow";

// Adds the system views, registered data and changes() to what queries can read.
void RegisterTableFunctions(dd::DatabaseInstance& database);

dd::TableFunction SystemViewFunction();
bool IsSystemView(const std::string& name);

dd::TableFunction ArrowScanFunction();
dd::shared_ptr<dd::TableFunctionInfo> MakeArrowScanInfo(const ArrowSource& source);
// Gives batches as tables store them, and then an empty one.
using BatchReader = std::function<Batch()>;
// Each call starts a read. A table is read from its start, and a stream from where it is.
using BatchSource = std::function<BatchReader()>;
// Reads these columns of a plan's rows past DuckDB, sharing the source's memory. Null unless they
// are all the columns of some Arrow data, in types that need no conversion.
BatchSource DirectArrowSource(const dd::PhysicalOperator& rows, std::vector<dd::idx_t> columns);

dd::TableFunctionSet ChangesFunction();

}  // namespace upwell::sql
