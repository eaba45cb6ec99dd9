#include "catalog/sqlite_vfs.h"

#include <pthread.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <ranges>

#include "catalog/sqlite_log.h"
#include "storage/checksum.h"

namespace upwell {
namespace {

constexpr int kContentBytes = kSqlitePageBytes - kSqliteChecksumBytes;
// SQLite reads the file's header apart, and anything as large as this is a page.
constexpr int kSmallestPageBytes = 512;

// NOLINTBEGIN(*-non-const-global-variables): SQLite's callbacks are given nothing else.
const pid_t kFirstProcess = getpid();
const sqlite3_io_methods* usual_methods = nullptr;
thread_local bool is_opening = false;
// NOLINTEND(*-non-const-global-variables)

sqlite3_vfs& Usual() {
  static sqlite3_vfs* const kUsual = sqlite3_vfs_find("unix");
  return *kUsual;
}

uint64_t ChecksumOf(const void* page, sqlite3_int64 offset) {
  return Checksum({static_cast<const uint8_t*>(page), kContentBytes}) + offset;
}

int Read(sqlite3_file* file, void* bytes, int size, sqlite3_int64 offset) {
  int code = usual_methods->xRead(file, bytes, size, offset);
  if (size < kSmallestPageBytes || (code != SQLITE_OK && code != SQLITE_IOERR_SHORT_READ))
    return code;
  if (code == SQLITE_IOERR_SHORT_READ) {
    sqlite3_int64 file_size = 0;
    return usual_methods->xFileSize(file, &file_size) == SQLITE_OK && file_size == 0
               ? code
               : SQLITE_IOERR_DATA;
  }
  if (size != kSqlitePageBytes) return SQLITE_IOERR_DATA;
  uint64_t checksum = ChecksumOf(bytes, offset);
  return std::memcmp(static_cast<char*>(bytes) + kContentBytes, &checksum, sizeof checksum) == 0
             ? SQLITE_OK
             : SQLITE_IOERR_DATA;
}

int Write(sqlite3_file* file, const void* bytes, int size, sqlite3_int64 offset) {
  if (size != kSqlitePageBytes) return SQLITE_IOERR_DATA;
  std::array<char, kSqlitePageBytes> page;
  uint64_t checksum = ChecksumOf(bytes, offset);
  std::memcpy(page.data(), bytes, kContentBytes);
  std::memcpy(&page[kContentBytes], &checksum, sizeof checksum);
  return usual_methods->xWrite(file, page.data(), size, offset);
}

// SQLite keeps one record of the process's locks for each device and inode. A forked child inherits
// the record without the locks, and its parent would then delete the log that it is writing to.
int StatAsAnotherDevice(int descriptor, struct stat* status) {
  int result = fstat(descriptor, status);
  if (result == 0 && is_opening) status->st_dev ^= static_cast<dev_t>(getpid()) << 32U;
  return result;
}

// A child would wait for ever on one of these that another thread held at the fork. They are in the
// order in which SQLite nests them.
constexpr std::array kSharedMutexes = {SQLITE_MUTEX_STATIC_OPEN, SQLITE_MUTEX_STATIC_PRNG,
                                       SQLITE_MUTEX_STATIC_MAIN, SQLITE_MUTEX_STATIC_VFS1,
                                       SQLITE_MUTEX_STATIC_LRU,  SQLITE_MUTEX_STATIC_PMEM,
                                       SQLITE_MUTEX_STATIC_MEM};

void LockSharedMutexes() {
  for (int mutex : kSharedMutexes) sqlite3_mutex_enter(sqlite3_mutex_alloc(mutex));
}

void UnlockSharedMutexes() {
  for (int mutex : kSharedMutexes | std::views::reverse)
    sqlite3_mutex_leave(sqlite3_mutex_alloc(mutex));
}

int Open(sqlite3_vfs* /*ours*/, const char* name, sqlite3_file* file, int flags, int* out_flags) {
  if (getpid() != kFirstProcess)
    Usual().xSetSystemCall(&Usual(), "fstat",
                           reinterpret_cast<sqlite3_syscall_ptr>(StatAsAnotherDevice));
  is_opening = true;
  int code = Usual().xOpen(&Usual(), name, file, flags, out_flags);
  is_opening = false;
  if (code == SQLITE_OK && (flags & SQLITE_OPEN_WAL) != 0) CheckReadsOfLog(*file, Usual());
  if (code != SQLITE_OK || (flags & SQLITE_OPEN_MAIN_DB) == 0) return code;
  static const sqlite3_io_methods kChecked = [&] {
    sqlite3_io_methods methods = *(usual_methods = file->pMethods);
    methods.iVersion = 2;  // No mapped pages, which would go unchecked.
    methods.xRead = Read;
    methods.xWrite = Write;
    return methods;
  }();
  file->pMethods = &kChecked;
  return code;
}

}  // namespace

const char* SqliteVfs() {
  static sqlite3_vfs* const kVfs = [] {
    auto* vfs = new sqlite3_vfs(Usual());
    vfs->zName = "upwell";
    vfs->szOsFile += kSqliteLogStateBytes;
    vfs->xOpen = Open;
    sqlite3_vfs_register(vfs, 0);
    pthread_atfork(LockSharedMutexes, UnlockSharedMutexes, UnlockSharedMutexes);
    return vfs;
  }();
  return kVfs->zName;
}

}  // namespace upwell
