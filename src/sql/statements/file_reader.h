#pragma once

// Calls to DuckDB's file readers, as SQL.

#include <map>
#include <string>
#include <vector>

#include "sql/client.h"
#include "sql/errors.h"

namespace upwell::sql {

// Each option's value is SQL. An option with several names goes by its first.
using ReaderOptions = std::map<std::string, std::string>;
// The types that columns are wanted in, by lower-case name.
using ColumnTypes = std::map<std::string, dd::LogicalType>;
using ValueRows = std::vector<std::vector<dd::Value>>;

ReaderOptions ParseReaderOptions(const std::string& text);
// Where both have an option, `options` wins.
ReaderOptions WithDefaults(ReaderOptions options, ReaderOptions defaults);
// The file's name is never taken for a pattern.
std::string ReaderCall(const char* function, const std::string& file, const ReaderOptions& options);
ValueRows QueryValues(Client& client, const std::string& query);
bool HasRows(Client& client, const std::string& source, const std::string& condition);

template <typename... Parts>
[[noreturn]] void RefuseData(const Parts&... message) {
  throw DataError(Concat(message...));
}

}  // namespace upwell::sql
