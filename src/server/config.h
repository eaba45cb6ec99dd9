#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace upwell::server {

// What `upwell serve` is told by its flags and its configuration file.
struct Config {
  std::string host = "127.0.0.1";
  int port = 5432;  // Zero picks a free one, for this and the next.
  int http_port = 8432;
  // PEM files. With them, both ports speak only TLS.
  std::string tls_certificate;
  std::string tls_key;

  // The PostgreSQL port's limits.
  int max_connections = 100;
  int64_t max_message_bytes = int64_t{64} << 20;
  double login_timeout_seconds = 10;
  double idle_timeout_seconds = 3600;
  double idle_in_transaction_timeout_seconds = 300;

  // The HTTP port's.
  int http_max_connections = 128;
  double http_timeout_seconds = 10;
  double console_login_seconds = 12 * 3600;
  // Names that it answers to, besides localhost, addresses and those in the certificate.
  std::vector<std::string> http_names;

  bool has_tls() const { return !tls_certificate.empty(); }
};

}  // namespace upwell::server
