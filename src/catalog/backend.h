#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "catalog/presence.h"
#include "catalog/sql_connection.h"

namespace upwell {

// All that differs between a catalog in a directory and one on a PostgreSQL server. Thread-safe.
class Backend {
 public:
  virtual ~Backend() = default;

  // For messages. It holds no password.
  virtual std::string name() const = 0;
  // Empty for a server.
  virtual std::filesystem::path directory() const { return {}; }
  // The time that all its users agree on.
  virtual std::shared_ptr<Clock> clock() const { return Clock::System(); }

  // False if there is surely no catalog. Makes nothing.
  virtual bool MayExist() const { return true; }
  virtual std::unique_ptr<SqlConnection> Connect(bool read_only) = 0;
  // How many connections a process should keep at most.
  virtual size_t pool_size() const = 0;

  // Once the catalog exists.
  virtual std::shared_ptr<Presence> Enter() = 0;
  // Calls `on_change` soon after each write by any process, while the result lives. Null if there
  // is no way but to poll.
  virtual std::shared_ptr<void> Listen(const std::function<void()>& /*on_change*/) { return {}; }
};

// `location` is a directory or a PostgreSQL URL.
std::unique_ptr<Backend> OpenBackend(const std::string& location);

}  // namespace upwell
