#include "server/json.h"

#include <variant>

namespace upwell::server {

Json ToJson(const Value& value) {
  const ValueVariant* held = &value.variant();
  if (value.is_null()) return nullptr;
  if (const auto* flag = std::get_if<bool>(held)) return *flag;
  if (const auto* count = std::get_if<int64_t>(held)) return *count;
  if (const auto* number = std::get_if<double>(held)) return *number;
  if (const auto* time = std::get_if<Timestamp>(held)) {
    return static_cast<double>(time->micros) / 1e6;
  }
  return value.as<std::string>();
}

std::string ToText(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace upwell::server
