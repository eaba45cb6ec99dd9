#pragma once

#include <filesystem>

#include "server/config.h"
#include "upwell/options.h"

namespace upwell::server {

// Serves the database until SIGTERM or SIGINT. Throws upwell::Error if it cannot start.
void Serve(const std::filesystem::path& location, Options options, Config config);

}  // namespace upwell::server
