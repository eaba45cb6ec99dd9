#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <string>

#include "server/config.h"
#include "server/http/message.h"
#include "upwell/database.h"

namespace upwell::server::http {

// Finds out whose request it is, and throws a Refusal if it is no one's. Thread-safe.
class Logins {
 public:
  Logins(Database& database, const Config& config) : database_(database), config_(config) {}

  // These two return the value of a Set-Cookie header.
  std::string LogIn(const Request& request, const std::string& user, const std::string& password);
  std::string LogOut(const Request& request);

  Connection ConnectByCookie(const Request& request);
  // By HTTP Basic.
  Connection ConnectByPassword(const Request& request);

 private:
  struct Login {
    std::string user;
    // A login ends when this changes, as it does with a new password or a dropped user.
    PasswordVerifier verifier;
    std::chrono::steady_clock::time_point started_at;
  };

  void CheckPassword(const Request& request, const std::string& user, const std::string& password);
  void MakeRoomFor(const Login& login);
  bool HasExpired(const Login& login) const;
  std::string CookieName(const Request& request) const;
  std::string Cookie(const Request& request, const std::string& token) const;
  std::string TokenOf(const Request& request) const;

  Database& database_;
  const Config& config_;
  std::mutex mutex_;
  std::map<std::string, Login> by_token_;
};

}  // namespace upwell::server::http
