#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "upwell/value.h"

namespace upwell::server {

using Json = nlohmann::ordered_json;

// For the types of the system views. A timestamp becomes seconds since 1970.
Json ToJson(const Value& value);
// Bytes that are not UTF-8 are replaced.
std::string ToText(const Json& json);

}  // namespace upwell::server
