#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "base/ids.h"
#include "catalog/sql_connection.h"

namespace upwell {

// Tells every process who has the database open and what they are reading. What a process holds
// ends when it dies. Thread-safe.
class Presence {
 public:
  virtual ~Presence() = default;

  OwnerId owner() const { return owner_; }
  virtual bool IsAlive(OwnerId owner) = 0;

  // Each is in force until the last copy of the returned handle is destroyed.
  using Hold = std::shared_ptr<void>;
  // Keeps VACUUM off all that was current at `sequence` or later, and off files begun since.
  virtual Hold Pin(Sequence sequence) = 0;
  virtual Hold AnnounceScheduler() = 0;

  // Throws unless the pin has never lapsed, and keeps it in force until `sql` has committed.
  virtual void Confirm(SqlConnection& /*sql*/, const Hold& /*pin*/) {}
  // Waits until pins that other processes have released no longer show.
  virtual void AwaitReleases() {}

  virtual std::optional<Sequence> OldestPin() = 0;
  virtual bool HasScheduler() = 0;
  virtual bool HasSchedulerElsewhere() = 0;

 private:
  OwnerId owner_ = RandomId<OwnerId>();
};

// For the processes of one machine: locks on the bytes of a file.
std::shared_ptr<Presence> OpenFileLocks(const std::filesystem::path& lock_file);

}  // namespace upwell
