#pragma once

#include <openssl/types.h>

#include <map>
#include <string>

#include "server/config.h"
#include "server/http/message.h"

// What keeps another site from reading the console or making it act.
namespace upwell::server::http {

// Refuses a name that is not ours: its owner could point it at this machine, and so become our
// origin. `tls` may be null.
void CheckHost(const Request& request, const Config& config, const SSL_CTX* tls);
// Refuses a request that another origin's page made, and a POST that does not name ours.
void CheckOrigin(const Request& request, const Config& config);

// For every response.
std::map<std::string, std::string> SecurityHeaders();

}  // namespace upwell::server::http
