#pragma once

#include <initializer_list>
#include <string_view>
#include <utility>

#include "upwell/value.h"

namespace upwell::server {

enum class Level { kInfo, kWarning, kError };

// Its value is text, an int64_t, a double or a bool.
using LogField = std::pair<std::string_view, Value>;

// Writes one line of JSON to standard error. Safe from any thread. Statements, parameters and the
// messages of their errors may hold secrets, so they are never logged.
void Log(Level level, std::string_view event, std::initializer_list<LogField> fields = {});

}  // namespace upwell::server
