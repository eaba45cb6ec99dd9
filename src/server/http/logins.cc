#include "server/http/logins.h"

#include <openssl/evp.h>

#include <algorithm>
#include <optional>

#include "server/log.h"
#include "server/random.h"

namespace upwell::server::http {
namespace {

constexpr size_t kTokenLength = 40;
constexpr size_t kMaxLoginsOfUser = 32;

// Empty if `text` is not Base64.
std::string DecodeBase64(const std::string& text) {
  std::string bytes(text.size(), '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                   reinterpret_cast<const unsigned char*>(text.data()),
                                   static_cast<int>(text.size()));
  bytes.resize(std::max<ptrdiff_t>(0, size - std::ranges::count(text, '=')));
  return bytes;
}

}  // namespace

std::string Logins::LogIn(const Request& request, const std::string& user,
                          const std::string& password) {
  // Read before the check, so that a password changed meanwhile ends this login too.
  Login login{user, database_.VerifierOf(user), std::chrono::steady_clock::now()};
  CheckPassword(request, user, password);
  Log(Level::kInfo, "console_login", {{"user", user}, {"address", request.peer}});
  const std::string token = RandomToken(kTokenLength);
  const std::lock_guard lock(mutex_);
  MakeRoomFor(login);
  by_token_[token] = std::move(login);
  return Cookie(request, token);
}

std::string Logins::LogOut(const Request& request) {
  const std::lock_guard lock(mutex_);
  by_token_.erase(TokenOf(request));
  return Cookie(request, "") + "; Max-Age=0";
}

Connection Logins::ConnectByCookie(const Request& request) {
  std::optional<Login> login;
  {
    const std::lock_guard lock(mutex_);
    const auto found = by_token_.find(TokenOf(request));
    if (found != by_token_.end()) login = found->second;
  }
  if (!login || HasExpired(*login) || database_.VerifierOf(login->user) != login->verifier) {
    throw Refusal(401, "Log in first.");
  }
  return database_.Connect({.user = login->user});
}

Connection Logins::ConnectByPassword(const Request& request) {
  constexpr std::string_view kScheme = "Basic ";
  const std::string header = request.header("Authorization");
  const std::string pair =
      header.starts_with(kScheme) ? DecodeBase64(header.substr(kScheme.size())) : "";
  const size_t colon = pair.find(':');
  if (colon == std::string::npos) throw Refusal(401, "Give a user and password by HTTP Basic.");
  const std::string user = pair.substr(0, colon);
  CheckPassword(request, user, pair.substr(colon + 1));
  return database_.Connect({.user = user});
}

void Logins::CheckPassword(const Request& request, const std::string& user,
                           const std::string& password) {
  if (database_.CheckPassword(user, password)) return;
  // Without the name, which is sometimes a password typed into the wrong field.
  Log(Level::kWarning, "http_login_failed", {{"address", request.peer}});
  throw Refusal(401, "The user or the password is wrong.");
}

void Logins::MakeRoomFor(const Login& login) {
  std::erase_if(by_token_, [&](const auto& entry) { return HasExpired(entry.second); });
  std::map<std::chrono::steady_clock::time_point, std::string> tokens_by_age;
  for (const auto& [token, other] : by_token_) {
    if (other.verifier == login.verifier) tokens_by_age[other.started_at] = token;
  }
  if (tokens_by_age.size() >= kMaxLoginsOfUser) by_token_.erase(tokens_by_age.begin()->second);
}

bool Logins::HasExpired(const Login& login) const {
  return std::chrono::steady_clock::now() - login.started_at >
         std::chrono::duration<double>(config_.console_login_seconds);
}

// Browsers share cookies among a host's ports, so each server needs a name of its own.
std::string Logins::CookieName(const Request& request) const {
  return (config_.has_tls() ? "__Host-upwell-" : "upwell-") + std::to_string(request.local_port);
}

std::string Logins::Cookie(const Request& request, const std::string& token) const {
  return CookieName(request) + "=" + token + "; Path=/; HttpOnly; SameSite=Strict" +
         (config_.has_tls() ? "; Secure" : "");
}

std::string Logins::TokenOf(const Request& request) const {
  const std::string cookies = "; " + request.header("Cookie");
  const std::string lead = "; " + CookieName(request) + "=";
  const size_t found = cookies.find(lead);
  if (found == std::string::npos) return "";
  const size_t start = found + lead.size();
  return cookies.substr(start, cookies.find(';', start) - start);
}

}  // namespace upwell::server::http
