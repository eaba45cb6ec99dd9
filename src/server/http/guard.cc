#include "server/http/guard.h"

#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <strings.h>

#include <algorithm>

#include "server/address.h"

namespace upwell::server::http {
namespace {

std::string WithoutPort(const std::string& host) {
  if (host.starts_with('[')) return host.substr(1, host.find(']') - 1);
  return host.substr(0, host.find(':'));
}

}  // namespace

void CheckHost(const Request& request, const Config& config, const SSL_CTX* tls) {
  const std::string name = WithoutPort(request.header("Host"));
  auto is_name = [&](const std::string& ours) {
    return strcasecmp(ours.c_str(), name.c_str()) == 0;
  };
  if (IsNumericAddress(name) || is_name("localhost") ||
      std::ranges::any_of(config.http_names, is_name) ||
      (tls &&
       X509_check_host(SSL_CTX_get0_certificate(tls), name.data(), name.size(), 0, nullptr) == 1)) {
    return;
  }
  throw Refusal(421, "This server does not answer to that host name. Add it with --http-name.");
}

void CheckOrigin(const Request& request, const Config& config) {
  const std::string origin = request.header("Origin");
  const std::string host = request.header("Host");
  const std::string site = request.header("Sec-Fetch-Site");
  // A proxy may add TLS in front of a server that has none.
  const bool is_ours =
      origin == "https://" + host || (!config.has_tls() && origin == "http://" + host);
  const bool may_omit_origin = request.method == "GET";
  if (!(is_ours || (origin.empty() && may_omit_origin)) || site == "cross-site" ||
      site == "same-site") {
    throw Refusal(403, "Only the console's own origin may make this request.");
  }
}

std::map<std::string, std::string> SecurityHeaders() {
  return {{"Content-Security-Policy",
           "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
           "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
           "require-trusted-types-for 'script'; trusted-types 'none'"},
          {"Cache-Control", "no-store"},
          {"Cross-Origin-Opener-Policy", "same-origin"},
          {"Cross-Origin-Resource-Policy", "same-origin"},
          {"Referrer-Policy", "same-origin"},
          {"X-Content-Type-Options", "nosniff"},
          {"X-Frame-Options", "DENY"}};
}

}  // namespace upwell::server::http
