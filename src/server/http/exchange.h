#pragma once

#include <functional>

#include "server/http/channel.h"
#include "server/http/message.h"

namespace upwell::server::http {

using Handler = std::function<Response(const Request&)>;

// Reads one request and writes the handler's answer, or a refusal if it is malformed or past a
// limit. `request` brings what the connection tells of it.
void Exchange(Channel& channel, Request request, double timeout_seconds, const Handler& handler);

// Answers without reading.
void AnswerAtOnce(Channel& channel, const Response& response);

}  // namespace upwell::server::http
