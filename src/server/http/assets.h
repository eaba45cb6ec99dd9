#pragma once

#include <map>
#include <optional>
#include <string_view>

#include "server/http/message.h"

namespace upwell::server::http {

// The files of src/server/console, by name. cmake/embed.cmake writes the definition.
const std::map<std::string_view, std::string_view>& ConsoleFiles();

std::optional<Response> FindAsset(std::string_view path);

}  // namespace upwell::server::http
