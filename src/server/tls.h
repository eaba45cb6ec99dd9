#pragma once

#include <openssl/types.h>

#include <memory>

#include "server/config.h"

namespace upwell::server {

using TlsContext = std::shared_ptr<SSL_CTX>;

// For TLS 1.2 or later, or null if there is no certificate. Throws upwell::Error, naming the file,
// if the certificate or the key cannot be used.
TlsContext MakeTlsContext(const Config& config);

}  // namespace upwell::server
