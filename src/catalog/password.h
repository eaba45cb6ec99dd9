#pragma once

#include <string>
#include <string_view>

#include "upwell/user.h"

namespace upwell {

// With a new random salt. Text in PostgreSQL's form, SCRAM-SHA-256$iterations:salt$key:key, is read
// as a verifier, since clients send that to keep the password to themselves.
PasswordVerifier MakeVerifier(std::string_view password);
// One that no password matches. Only whoever knows `secret` can tell it from a real one.
PasswordVerifier MakeDecoy(std::string_view secret, std::string_view user);
bool Matches(const PasswordVerifier& verifier, std::string_view password);

std::string FormatVerifier(const PasswordVerifier& verifier);
PasswordVerifier ParseVerifier(std::string_view text);

}  // namespace upwell
