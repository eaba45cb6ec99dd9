#pragma once

#include <openssl/types.h>

#include "server/config.h"

namespace upwell::server {

// Gives a server's context the certificate and key, and allows TLS 1.2 or later. Throws
// upwell::Error, naming the file, if they cannot be used.
void ConfigureTls(SSL_CTX& context, const Config& config);

}  // namespace upwell::server
