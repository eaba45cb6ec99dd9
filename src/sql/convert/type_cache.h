#pragma once

#include <map>
#include <mutex>
#include <string>

#include "sql/duckdb.h"

namespace upwell::sql {

// Parses the text of each stored SQL type once. Thread-safe.
class TypeCache {
 public:
  // `context` must be in a DuckDB transaction.
  dd::LogicalType Get(dd::ClientContext& context, const std::string& sql_type);

 private:
  std::mutex mutex_;
  std::map<std::string, dd::LogicalType> types_;
};

}  // namespace upwell::sql
