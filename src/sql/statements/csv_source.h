#pragma once

#include "sql/statements/file_reader.h"

namespace upwell::sql {

// What follows FROM to read a CSV file. DuckDB's sniffer settles what `options` leave open, and a
// guess of its that could lose or change data is refused.
std::string CsvSource(Client& client, const std::string& file, const ReaderOptions& options,
                      const ColumnTypes& wanted);

// Cuts an error of DuckDB's CSV reader down to what a user can act on. Any other stays as it is.
std::string ExplainCsvError(std::string_view message);

}  // namespace upwell::sql
