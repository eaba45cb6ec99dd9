#include "server/admin.h"

#include <cstdio>
#include <cstdlib>

#include "server/log.h"
#include "server/random.h"
#include "upwell/error.h"

namespace upwell::server {

std::optional<std::string> TakeAdminPassword() {
  constexpr const char* kVariable = "UPWELL_ADMIN_PASSWORD";
  const char* value = std::getenv(kVariable);
  if (!value) return std::nullopt;
  std::string password = value;
  if (password.empty()) throw InvalidStatementError(std::string(kVariable) + " is empty.");
  unsetenv(kVariable);
  return password;
}

void SetUpAdmin(Database& database, const std::optional<std::string>& password) {
  Connection connection = database.Connect();
  auto has_user = [&](const std::string& condition) {
    return !connection.Execute("FROM upwell.users WHERE " + condition).AllRows().empty();
  };
  if (has_user("lower(name) = 'admin'")) {
    if (!password || database.CheckPassword("admin", *password)) return;
    connection.Execute("ALTER USER admin PASSWORD " + QuoteText(*password));
    Log(Level::kInfo, "admin_password_changed");
  } else if (password || !has_user("is_admin")) {
    const std::string chosen = password.value_or(RandomToken(24));
    connection.Execute("CREATE USER admin PASSWORD " + QuoteText(chosen) + " ADMIN");
    Log(Level::kInfo, "admin_created");
    if (password) return;
    // On standard output, to keep it out of the log.
    std::printf("Created the user admin. This is shown only once.\nPassword: %s\n", chosen.c_str());
    std::fflush(stdout);
  }
}

}  // namespace upwell::server
