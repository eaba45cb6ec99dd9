#pragma once

#include <openssl/types.h>

#include <cstdint>
#include <functional>

#include "server/config.h"
#include "server/http/logins.h"
#include "server/http/message.h"
#include "upwell/database.h"

namespace upwell::server::http {

// All that the HTTP port answers: health, metrics, and the console's files and API. Thread-safe.
class Site {
 public:
  // `tls` may be null.
  Site(Database& database, const Config& config, const SSL_CTX* tls,
       std::function<int64_t()> count_sql_connections);

  Response Answer(const Request& request);

 private:
  Response Route(const Request& request);
  Response Get(const Request& request);
  Response Post(const Request& request);

  Database& database_;
  const Config& config_;
  const SSL_CTX* tls_;
  std::function<int64_t()> count_sql_connections_;
  Logins logins_;
};

}  // namespace upwell::server::http
