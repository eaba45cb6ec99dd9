// Stands in for the C library's file functions throughout this program, so that Disk sees them.
// Their headers are left out, since some define them inline.

#include <linux/fcntl.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>

#include "sweep/disk.h"

// NOLINTBEGIN(readability-identifier-naming,*-vararg,readability-inconsistent-declaration-parameter-name)
extern "C" long syscall(long number,
                        ...) noexcept;  // NOLINT(*-runtime-int,*-redundant-declaration)

namespace {

using Call = upwell::test::Disk::Call;

template <typename File, typename... Arguments>
int64_t Make(Call call, File file, int number, Arguments... arguments) {
  int error = upwell::test::Disk::Enter(call, file);
  if (error == 0) return syscall(number, arguments...);
  errno = error;
  return -1;
}

int Status(int64_t result) { return static_cast<int>(result); }

}  // namespace

extern "C" {

int open64(const char* path, int flags, unsigned mode) {
  return Status(Make((flags & O_CREAT) != 0 ? Call::kCreate : Call::kRead, path, SYS_openat,
                     AT_FDCWD, path, flags, mode));
}
int open(const char* path, int flags, unsigned mode) { return open64(path, flags, mode); }
int64_t pread64(int file, void* bytes, size_t size, int64_t offset) {
  return Make(Call::kRead, file, SYS_pread64, file, bytes, size, offset);
}
int64_t pread(int file, void* bytes, size_t size, int64_t offset) {
  return pread64(file, bytes, size, offset);
}
int64_t write(int file, const void* bytes, size_t size) {
  return Make(Call::kWrite, file, SYS_write, file, bytes, size);
}
int64_t pwrite64(int file, const void* bytes, size_t size, int64_t offset) {
  return Make(Call::kWrite, file, SYS_pwrite64, file, bytes, size, offset);
}
int ftruncate64(int file, int64_t size) {
  return Status(Make(Call::kChange, file, SYS_ftruncate, file, size));
}
int mkdir(const char* path, unsigned mode) {
  return Status(Make(Call::kCreate, path, SYS_mkdirat, AT_FDCWD, path, mode));
}
int unlink(const char* path) {
  return Status(Make(Call::kChange, path, SYS_unlinkat, AT_FDCWD, path, 0));
}
int remove(const char* path) noexcept {
  return unlink(path) == 0 ? 0
         : errno != EISDIR ? -1
                           : Status(syscall(SYS_unlinkat, AT_FDCWD, path, AT_REMOVEDIR));
}
// Disk keeps what was synced, so there is no need to wait for the real one.
int fsync(int file) {
  return Status(Make(Call::kSync, file, SYS_fcntl, file, F_GETFD) < 0 ? -1 : 0);
}
int fdatasync(int file) { return fsync(file); }

}  // extern "C"
// NOLINTEND(readability-identifier-naming,*-vararg,readability-inconsistent-declaration-parameter-name)
