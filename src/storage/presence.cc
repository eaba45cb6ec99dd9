#include "storage/presence.h"

namespace upwell {
namespace {

// The bytes below this one stand for sequences, and those above it for owners.
constexpr int64_t kSchedulerByte = int64_t{1} << 61U;

int64_t ByteOf(OwnerId owner) { return kSchedulerByte + Number(owner); }

int OpenFlags(const std::filesystem::path& path) {
  return access(path.c_str(), F_OK) == 0 ? O_RDONLY : O_RDONLY | O_CREAT;
}

}  // namespace

Presence::Presence(const std::filesystem::path& lock_file)
    : file_(lock_file, OpenFlags(lock_file)) {
  SetLock(F_RDLCK, ByteOf(owner_));
}

bool Presence::IsAlive(OwnerId owner) const {
  return owner == owner_ || FindLock(ByteOf(owner), ByteOf(owner) + 1).has_value();
}

Presence::Hold Presence::Pin(Sequence sequence) { return Share(Number(sequence)); }

Presence::Hold Presence::AnnounceScheduler() { return Share(kSchedulerByte); }

std::optional<Sequence> Presence::OldestPin() {
  std::scoped_lock lock(mutex_);
  int64_t oldest = holders_.empty() ? kSchedulerByte : holders_.begin()->first;
  while (oldest > 0) {
    std::optional<int64_t> older = FindLock(0, oldest);
    if (!older) break;
    oldest = *older;
  }
  return oldest < kSchedulerByte ? std::optional(Sequence{oldest}) : std::nullopt;
}

bool Presence::HasScheduler() {
  if (std::scoped_lock lock(mutex_); holders_.contains(kSchedulerByte)) return true;
  return HasSchedulerElsewhere();
}

bool Presence::HasSchedulerElsewhere() {
  std::scoped_lock lock(mutex_);
  return FindLock(kSchedulerByte, kSchedulerByte + 1).has_value();
}

Presence::Hold Presence::Share(int64_t byte) {
  std::scoped_lock lock(mutex_);
  if (!holders_.contains(byte)) SetLock(F_RDLCK, byte);
  ++holders_[byte];
  return {this, [self = shared_from_this(), byte](void* /*unused*/) {
            // A forked child shares these locks with its parent, and must leave them be.
            if (getpid() != self->process_) return;
            std::scoped_lock release_lock(self->mutex_);
            if (--self->holders_[byte] > 0) return;
            self->holders_.erase(byte);
            self->SetLock(F_UNLCK, byte);
          }};
}

void Presence::SetLock(int16_t type, int64_t byte) const {
  struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
  if (fcntl(file_.number(), F_OFD_SETLK, &range) != 0 && type != F_UNLCK) file_.Fail("lock");
}

std::optional<int64_t> Presence::FindLock(int64_t begin, int64_t end) const {
  struct flock range = {
      .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = begin, .l_len = end - begin};
  if (fcntl(file_.number(), F_OFD_GETLK, &range) != 0) file_.Fail("read the locks of");
  return range.l_type == F_UNLCK ? std::nullopt : std::optional<int64_t>(range.l_start);
}

}  // namespace upwell
