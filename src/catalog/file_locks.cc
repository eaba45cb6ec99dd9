#include <pthread.h>

#include <map>
#include <mutex>
#include <set>

#include "catalog/presence.h"
#include "storage/descriptor.h"

namespace upwell {
namespace {

// The bytes below this one stand for sequences, and those above it for owners.
constexpr int64_t kSchedulerByte = int64_t{1} << 61U;

int64_t ByteOf(OwnerId owner) { return kSchedulerByte + Number(owner); }

int OpenFlags(const std::filesystem::path& path) {
  return access(path.c_str(), F_OK) == 0 ? O_RDONLY : O_RDONLY | O_CREAT;
}

// A forked child shares its parent's locks, and would keep them after the parent had died.
class ParentOnly {
 public:
  explicit ParentOnly(int descriptor) : descriptor_(descriptor) {
    [[maybe_unused]] static const int kRegistered =
        pthread_atfork([] { All().mutex.lock(); }, [] { All().mutex.unlock(); }, CloseAll);
    std::scoped_lock lock(All().mutex);
    All().descriptors.insert(descriptor_);
  }
  ParentOnly(const ParentOnly&) = delete;
  ParentOnly& operator=(const ParentOnly&) = delete;
  ~ParentOnly() {
    std::scoped_lock lock(All().mutex);
    All().descriptors.erase(descriptor_);
  }

 private:
  struct Registry {
    std::mutex mutex;
    std::set<int> descriptors;
  };
  static Registry& All() {
    static auto* registry = new Registry();
    return *registry;
  }
  // Each number stays taken, since an inherited object may yet close it.
  static void CloseAll() {
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    for (int descriptor : All().descriptors) dup3(nothing, descriptor, O_CLOEXEC);
    close(nothing);
    All().mutex.unlock();
  }

  int descriptor_;
};

class FileLocks final : public Presence, public std::enable_shared_from_this<FileLocks> {
 public:
  explicit FileLocks(const std::filesystem::path& lock_file)
      : file_(lock_file, OpenFlags(lock_file)) {
    SetLock(F_RDLCK, ByteOf(owner()));
  }

  bool IsAlive(OwnerId other) override {
    return other == owner() || FindLock(ByteOf(other), ByteOf(other) + 1).has_value();
  }

  Hold Pin(Sequence sequence) override { return Share(Number(sequence)); }
  Hold AnnounceScheduler() override { return Share(kSchedulerByte); }

  std::optional<Sequence> OldestPin() override {
    std::scoped_lock lock(mutex_);
    int64_t oldest = holders_.empty() ? kSchedulerByte : holders_.begin()->first;
    while (oldest > 0) {
      std::optional<int64_t> older = FindLock(0, oldest);
      if (!older) break;
      oldest = *older;
    }
    return oldest < kSchedulerByte ? std::optional(Sequence{oldest}) : std::nullopt;
  }

  bool HasScheduler() override {
    if (std::scoped_lock lock(mutex_); holders_.contains(kSchedulerByte)) return true;
    return HasSchedulerElsewhere();
  }

  bool HasSchedulerElsewhere() override {
    std::scoped_lock lock(mutex_);
    return FindLock(kSchedulerByte, kSchedulerByte + 1).has_value();
  }

 private:
  Hold Share(int64_t byte) {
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

  void SetLock(int16_t type, int64_t byte) const {
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    if (fcntl(file_.number(), F_OFD_SETLK, &range) != 0 && type != F_UNLCK) file_.Fail("lock");
  }

  // Some byte of the range that another open file has locked.
  std::optional<int64_t> FindLock(int64_t begin, int64_t end) const {
    struct flock range = {
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = begin, .l_len = end - begin};
    if (fcntl(file_.number(), F_OFD_GETLK, &range) != 0) file_.Fail("read the locks of");
    return range.l_type == F_UNLCK ? std::nullopt : std::optional<int64_t>(range.l_start);
  }

  Descriptor file_;
  ParentOnly parent_only_{file_.number()};
  pid_t process_ = getpid();
  std::mutex mutex_;
  std::map<int64_t, int> holders_;
};

}  // namespace

std::shared_ptr<Presence> OpenFileLocks(const std::filesystem::path& lock_file) {
  return std::make_shared<FileLocks>(lock_file);
}

}  // namespace upwell
