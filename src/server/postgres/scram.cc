#include "server/postgres/scram.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "server/random.h"
#include "upwell/error.h"
#include "upwell/sqlstate.h"

namespace upwell::server::postgres {
namespace {

constexpr std::string_view kPlain = "SCRAM-SHA-256";
constexpr std::string_view kPlus = "SCRAM-SHA-256-PLUS";
constexpr size_t kNonceLength = 32;
constexpr size_t kProofCharacters = 44;

const unsigned char* In(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}
unsigned char* Out(std::string& bytes) { return reinterpret_cast<unsigned char*>(bytes.data()); }

void Require(bool is_well_formed) {
  if (!is_well_formed)
    throw DataError("The SCRAM message is not valid.", sqlstate::kProtocolViolation);
}

std::string Base64(std::string_view bytes) {
  std::string text(4 * (bytes.size() / 3 + 1) + 1, '\0');
  text.resize(EVP_EncodeBlock(Out(text), In(bytes), static_cast<int>(bytes.size())));
  return text;
}

std::string DecodeProof(std::string_view text) {
  std::string proof(kProofCharacters, '\0');
  Require(text.size() == kProofCharacters &&
          EVP_DecodeBlock(Out(proof), In(text), kProofCharacters) >= SHA256_DIGEST_LENGTH);
  proof.resize(SHA256_DIGEST_LENGTH);
  return proof;
}

std::string Sign(std::string_view key, std::string_view text) {
  std::string signature(SHA256_DIGEST_LENGTH, '\0');
  if (HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), In(text), text.size(),
           Out(signature), nullptr) == nullptr) {
    throw StorageError("OpenSSL could not compute a signature.");
  }
  return signature;
}

std::string_view TakeAttribute(std::string_view& rest) {
  std::string_view attribute = rest.substr(0, rest.find(','));
  rest.remove_prefix(std::min(rest.size(), attribute.size() + 1));
  return attribute;
}

}  // namespace

Scram::Scram(PasswordVerifier verifier, std::string channel_binding)
    : verifier_(std::move(verifier)), channel_binding_(std::move(channel_binding)) {}

std::string Scram::Mechanisms() const {
  std::string names = channel_binding_.empty() ? "" : std::string(kPlus) + '\0';
  return names.append(kPlain).append(2, '\0');
}

std::string Scram::Challenge(const request::SaslStart& start) {
  bool can_bind = !channel_binding_.empty();
  bool binds = can_bind && start.mechanism == kPlus;
  Require(binds || start.mechanism == kPlain);
  std::string_view rest = start.message;
  std::string_view flag = TakeAttribute(rest);
  // "y" says that the client saw no offer to bind, so if there was one it has been tampered with.
  Require(binds ? flag == "p=tls-server-end-point" : flag == "n" || (flag == "y" && !can_bind));
  Require(TakeAttribute(rest).empty());
  transcript_ = rest;
  // The name that counts is the one in the startup message.
  Require(TakeAttribute(rest).starts_with("n="));
  std::string nonce(TakeAttribute(rest));
  Require(nonce.starts_with("r=") && nonce.size() > 2);
  nonce += RandomToken(kNonceLength);

  std::string binding = std::string(flag) + ",," + (binds ? channel_binding_ : "");
  expected_start_ = "c=" + Base64(binding) + "," + nonce + ",";
  std::string challenge =
      nonce + ",s=" + Base64(verifier_.salt) + ",i=" + std::to_string(verifier_.iterations);
  transcript_ += "," + challenge + ",";
  return challenge;
}

std::optional<std::string> Scram::Verify(std::string_view response) const {
  size_t proof_start = response.rfind(",p=");
  Require(response.starts_with(expected_start_) && proof_start != std::string_view::npos);
  std::string transcript = transcript_ + std::string(response.substr(0, proof_start));
  std::string client_key = DecodeProof(response.substr(proof_start + 3));
  std::string signature = Sign(verifier_.stored_key, transcript);
  for (size_t i = 0; i < client_key.size(); ++i) client_key[i] ^= signature[i];
  std::string stored_key(SHA256_DIGEST_LENGTH, '\0');
  SHA256(In(client_key), client_key.size(), Out(stored_key));
  if (stored_key.size() != verifier_.stored_key.size() ||
      CRYPTO_memcmp(stored_key.data(), verifier_.stored_key.data(), stored_key.size()) != 0) {
    return std::nullopt;
  }
  return "v=" + Base64(Sign(verifier_.server_key, transcript));
}

}  // namespace upwell::server::postgres
