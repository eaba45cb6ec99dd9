#pragma once

#include <chrono>
#include <mutex>
#include <optional>
#include <string>

#include "upwell/clock.h"

namespace upwell::postgres_catalog {

using SteadyTime = std::chrono::steady_clock::time_point;
inline SteadyTime SteadyNow() { return std::chrono::steady_clock::now(); }

// The server's time, as SQL.
inline constexpr const char* kNow = "(extract(epoch FROM clock_timestamp()) * 1000000)::bigint";

// What a process's connections to one catalog share: the address, the server's clock, and whether
// the server is away. Thread-safe.
class Server final : public Clock {
 public:
  explicit Server(const std::string& url);

  // For libpq alone, since it may hold a password.
  const std::string& url() const { return url_; }
  const std::string& name() const { return name_; }
  // A plain lower-case identifier.
  const std::string& schema() const { return schema_; }
  Duration lease() const { return lease_; }
  Duration patience() const { return patience_; }

  Instant Now() const override;
  // The server read this from its clock after `asked`, and before now.
  void NoteTime(Instant reading, SteadyTime asked);

  void NoteConnected();
  // After a failure to connect. A process waits out each outage once, and not once for each
  // statement, and never waits for a server that it has not reached before.
  bool ShouldTryAgain();

 private:
  std::string url_;
  std::string name_;
  std::string schema_ = "upwell";
  Duration lease_ = std::chrono::seconds(30);
  Duration patience_ = std::chrono::seconds(15);

  mutable std::mutex mutex_;
  Duration clock_offset_;  // From the steady clock.
  bool has_connected_ = false;
  std::optional<SteadyTime> away_since_;
};

}  // namespace upwell::postgres_catalog
