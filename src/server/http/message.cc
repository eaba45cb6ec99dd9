#include "server/http/message.h"

#include "server/json.h"

namespace upwell::server::http {

Response ErrorResponse(int status, const std::string& message) {
  return {.status = status, .body = ToText({{"error", message}})};
}

}  // namespace upwell::server::http
