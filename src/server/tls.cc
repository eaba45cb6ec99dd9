#include "server/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <string>
#include <system_error>

#include "upwell/error.h"

namespace upwell::server {
namespace {

void Check(int status, const std::string& subject) {
  if (status == 1) return;
  const auto code = ERR_get_error();
  const char* reason = ERR_reason_error_string(code);
  ERR_clear_error();
  throw DataError("Could not use " + subject + ": " +
                  (ERR_SYSTEM_ERROR(code) ? std::generic_category().message(ERR_GET_REASON(code))
                   : reason               ? reason
                                          : "it is not valid") +
                  ".");
}

void ConfigureTls(SSL_CTX& context, const Config& config) {
  SSL_CTX_set_min_proto_version(&context, TLS1_2_VERSION);
  SSL_CTX_set_options(&context, SSL_OP_NO_RENEGOTIATION);
  // OpenSSL would otherwise wait at the terminal for an encrypted key's passphrase.
  SSL_CTX_set_default_passwd_cb(&context, [](char*, int, int, void*) { return 0; });
  Check(SSL_CTX_use_certificate_chain_file(&context, config.tls_certificate.c_str()),
        "the certificate " + config.tls_certificate);
  const std::string key = "the key " + config.tls_key;
  Check(SSL_CTX_use_PrivateKey_file(&context, config.tls_key.c_str(), SSL_FILETYPE_PEM), key);
  Check(SSL_CTX_check_private_key(&context), key);
}

}  // namespace

TlsContext MakeTlsContext(const Config& config) {
  if (!config.has_tls()) return nullptr;
  TlsContext context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  Check(context ? 1 : 0, "TLS");
  ConfigureTls(*context, config);
  return context;
}

}  // namespace upwell::server
