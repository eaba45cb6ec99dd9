#pragma once

#include <cstdint>
#include <string>

#include "upwell/connection.h"

namespace upwell::server::http {

// What the connection's user may read, in Prometheus's text format.
std::string Metrics(Connection& connection, int64_t sql_connections);

}  // namespace upwell::server::http
