#pragma once

#include "sql/statements/file_reader.h"

namespace upwell::sql {

// What follows FROM to read a JSON or JSON Lines file without changing its values.
std::string JsonSource(Client& client, const std::string& file, const ReaderOptions& given,
                       const ColumnTypes& wanted);

}  // namespace upwell::sql
