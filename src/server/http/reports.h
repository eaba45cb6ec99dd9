#pragma once

#include <string_view>

#include "server/http/message.h"
#include "server/json.h"
#include "upwell/connection.h"

namespace upwell::server::http {

// Something that the console shows, read with the user's own connection.
using Report = Json (*)(Connection& connection, const Request& request);

// Null if the path has none.
Report FindReport(std::string_view path);

}  // namespace upwell::server::http
