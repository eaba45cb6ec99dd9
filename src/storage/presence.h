#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "base/ids.h"
#include "storage/descriptor.h"

namespace upwell {

// Tells every process on this machine who has the database open and what they are reading, through
// locks on the bytes of one empty file. The kernel releases them when a process dies.
class Presence : public std::enable_shared_from_this<Presence> {
 public:
  explicit Presence(const std::filesystem::path& lock_file);

  OwnerId owner() const { return owner_; }
  bool IsAlive(OwnerId owner) const;

  // Each is in force until the last copy of the returned handle is destroyed.
  using Hold = std::shared_ptr<void>;
  // Keeps VACUUM off all that was current at `sequence` or later, and off files begun since.
  Hold Pin(Sequence sequence);
  Hold AnnounceScheduler();

  std::optional<Sequence> OldestPin();
  bool HasScheduler();
  bool HasSchedulerElsewhere();

 private:
  Hold Share(int64_t byte);
  void SetLock(int16_t type, int64_t byte) const;
  // Some byte of the range that another open file has locked.
  std::optional<int64_t> FindLock(int64_t begin, int64_t end) const;

  Descriptor file_;
  OwnerId owner_ = RandomId<OwnerId>();
  pid_t process_ = getpid();
  std::mutex mutex_;
  std::map<int64_t, int> holders_;
};

}  // namespace upwell
