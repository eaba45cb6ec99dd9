#include "server/random.h"

#include <openssl/rand.h>

#include <stdexcept>
#include <string_view>

namespace upwell::server {

std::string RandomToken(size_t length) {
  constexpr std::string_view kAlphabet = "0123456789abcdefghjkmnpqrstvwxyz";
  std::string token(length, '\0');
  if (RAND_bytes(reinterpret_cast<unsigned char*>(token.data()), static_cast<int>(length)) != 1) {
    throw std::runtime_error("The system gave no random bytes.");
  }
  for (char& byte : token) byte = kAlphabet[static_cast<unsigned char>(byte) % kAlphabet.size()];
  return token;
}

}  // namespace upwell::server
