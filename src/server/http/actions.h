#pragma once

#include <string>
#include <string_view>

#include "server/json.h"
#include "upwell/connection.h"

namespace upwell::server::http {

// Composes the statement behind one of the console's controls.
using Action = std::string (*)(Connection& connection, const Json& arguments);

// Null if the path has none.
Action FindAction(std::string_view path);

}  // namespace upwell::server::http
