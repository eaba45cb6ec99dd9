#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "server/postgres/requests.h"
#include "upwell/user.h"

namespace upwell::server::postgres {

// The server's side of one SCRAM-SHA-256 exchange (RFC 5802 and 7677). A message that is malformed
// throws upwell::Error.
class Scram {
 public:
  // If there is a `channel_binding`, SCRAM-SHA-256-PLUS is offered too.
  Scram(PasswordVerifier verifier, std::string channel_binding);

  // Their names, each ended by a zero, and then one more zero.
  std::string Mechanisms() const;
  std::string Challenge(const request::SaslStart& start);
  // The server's own proof, or nothing if the client's is wrong.
  std::optional<std::string> Verify(std::string_view response) const;

 private:
  PasswordVerifier verifier_;
  std::string channel_binding_;
  std::string transcript_;
  std::string expected_start_;
};

}  // namespace upwell::server::postgres
