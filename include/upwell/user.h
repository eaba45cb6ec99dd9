#pragma once

#include <string>

namespace upwell {

struct User {
  std::string name;  // As it was created. Empty for whoever opened the directory.
  bool is_admin = false;
};

// What SCRAM-SHA-256 (RFC 7677) keeps of a password. The strings are raw bytes.
struct PasswordVerifier {
  std::string salt;
  int iterations = 0;
  std::string stored_key;
  std::string server_key;

  bool operator==(const PasswordVerifier&) const = default;
};

}  // namespace upwell
