#include "catalog/password.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "upwell/error.h"

namespace upwell {
namespace {

constexpr std::string_view kScheme = "SCRAM-SHA-256$";
// As in PostgreSQL. The client repeats this work at every connection.
constexpr int kIterations = 4096;
constexpr int kMaxIterations = 1'000'000;
constexpr size_t kSaltBytes = 16;
constexpr size_t kKeyBytes = SHA256_DIGEST_LENGTH;
constexpr size_t kMaxPasswordBytes = 1024;

unsigned char* Bytes(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }
const unsigned char* Bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

void RequireOpenSsl(bool succeeded) {
  if (!succeeded) throw StorageError("OpenSSL could not hash the password.");
}

std::string Hmac(std::string_view key, std::string_view message) {
  std::string digest(kKeyBytes, '\0');
  RequireOpenSsl(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), Bytes(message),
                      message.size(), Bytes(digest), nullptr) != nullptr);
  return digest;
}

PasswordVerifier Derive(std::string_view password, std::string_view salt, int iterations) {
  std::string salted(kKeyBytes, '\0');
  RequireOpenSsl(PKCS5_PBKDF2_HMAC(password.data(), static_cast<int>(password.size()), Bytes(salt),
                                   static_cast<int>(salt.size()), iterations, EVP_sha256(),
                                   kKeyBytes, Bytes(salted)) == 1);
  std::string client_key = Hmac(salted, "Client Key");
  std::string stored_key(kKeyBytes, '\0');
  RequireOpenSsl(SHA256(Bytes(client_key), client_key.size(), Bytes(stored_key)) != nullptr);
  return {std::string(salt), iterations, stored_key, Hmac(salted, "Server Key")};
}

std::string ToBase64(std::string_view bytes) {
  std::string text(bytes.size() * 2 + 4, '\0');
  text.resize(EVP_EncodeBlock(Bytes(text), Bytes(bytes), static_cast<int>(bytes.size())));
  return text;
}

// Empty if the text is not base64.
std::string FromBase64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  int64_t size = EVP_DecodeBlock(Bytes(bytes), Bytes(text), static_cast<int>(text.size()));
  bytes.resize(std::max<int64_t>(size - std::ranges::count(text, '='), 0));
  return ToBase64(bytes) == text ? bytes : "";
}

std::string_view TakeUntil(std::string_view& text, char separator) {
  std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), taken.size() + 1));
  return taken;
}

}  // namespace

PasswordVerifier MakeVerifier(std::string_view password) {
  if (password.empty()) throw InvalidStatementError("A password cannot be empty.");
  if (password.size() > kMaxPasswordBytes) {
    throw LimitError(Concat("A password may be ", kMaxPasswordBytes, " bytes long at most."));
  }
  if (password.starts_with(kScheme)) return ParseVerifier(password);
  std::string salt(kSaltBytes, '\0');
  RequireOpenSsl(RAND_bytes(Bytes(salt), kSaltBytes) == 1);
  return Derive(password, salt, kIterations);
}

PasswordVerifier MakeDecoy(std::string_view secret, std::string_view user) {
  std::string seed = Hmac(secret, user);
  return {Hmac(seed, "salt").substr(0, kSaltBytes), kIterations, Hmac(seed, "stored"),
          Hmac(seed, "server")};
}

bool Matches(const PasswordVerifier& verifier, std::string_view password) {
  if (password.empty() || password.size() > kMaxPasswordBytes) return false;
  std::string key = Derive(password, verifier.salt, verifier.iterations).stored_key;
  return CRYPTO_memcmp(key.data(), verifier.stored_key.data(), kKeyBytes) == 0;
}

std::string FormatVerifier(const PasswordVerifier& verifier) {
  return Concat(kScheme, verifier.iterations, ":", ToBase64(verifier.salt), "$",
                ToBase64(verifier.stored_key), ":", ToBase64(verifier.server_key));
}

PasswordVerifier ParseVerifier(std::string_view text) {
  TakeUntil(text, '$');
  double iterations = ParseNumber(TakeUntil(text, ':')).value_or(0);
  PasswordVerifier verifier;
  verifier.salt = FromBase64(TakeUntil(text, '$'));
  verifier.stored_key = FromBase64(TakeUntil(text, ':'));
  verifier.server_key = FromBase64(text);
  if (iterations < kIterations || iterations > kMaxIterations ||
      iterations != std::floor(iterations) || verifier.salt.empty() ||
      verifier.stored_key.size() != kKeyBytes || verifier.server_key.size() != kKeyBytes) {
    throw InvalidStatementError(Concat("A password that starts with ", kScheme,
                                       " must be a verifier of ", kIterations, " to ",
                                       kMaxIterations, " iterations."));
  }
  verifier.iterations = static_cast<int>(iterations);
  return verifier;
}

}  // namespace upwell
