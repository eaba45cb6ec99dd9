#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "upwell/clock.h"
#include "upwell/connection.h"
#include "upwell/options.h"
#include "upwell/user.h"

namespace upwell {

namespace sql {
class Engine;
}

// An open database. Any number of these, in any number of processes, may share one.
// Thread-safe. Failures throw upwell::Error.
class Database {
 public:
  // `location` is a directory, or the postgresql:// URL of a catalog.
  explicit Database(const std::filesystem::path& location, const Options& options = {});
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  // Whether opening made a new database.
  bool was_created() const;

  // A session with an admin's rights, for whoever opened the directory.
  Connection Connect();
  // Throws PermissionDeniedError if there is no such user.
  Connection Connect(const SessionOptions& options);

  bool HasUsers();
  // For a name that no user has, a steady verifier that no password matches, so that logging in
  // does not tell which names exist. A new password always makes a new verifier.
  PasswordVerifier VerifierOf(std::string_view user);
  bool CheckPassword(std::string_view user, std::string_view password);

  // Reads every file and checks every invariant. Returns one message for each fault.
  std::vector<std::string> Verify();

  // Makes a new database with all that this one holds now, history and jobs included, while others
  // go on writing, and then verifies it. `storage` is as in Options.
  void CopyTo(const std::filesystem::path& location, const std::string& storage = {});

  // Stops the scheduler and closes every connection. A background job keeps what it has published
  // and is queued again. The destructor calls this.
  void Close();

 private:
  std::shared_ptr<sql::Engine> engine_;
};

const char* Version();

}  // namespace upwell
