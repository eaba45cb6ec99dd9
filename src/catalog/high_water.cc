#include "catalog/high_water.h"

#include <tuple>

#include "base/text.h"
#include "storage/checksum.h"
#include "storage/descriptor.h"

namespace upwell {
namespace {

struct Mark {
  Sequence sequence{};
  uint64_t checksum = 0;
};

uint64_t ChecksumOf(const Sequence& sequence) {
  return Checksum({reinterpret_cast<const uint8_t*>(&sequence), sizeof sequence});
}

}  // namespace

void MarkCommitted(const std::filesystem::path& directory, Sequence sequence) noexcept try {
  if (directory.empty()) return;
  Mark mark{sequence, ChecksumOf(sequence)};
  std::ignore = pwrite(Descriptor(directory / "locks", O_WRONLY).number(), &mark, sizeof mark, 0);
} catch (const std::exception&) {
  return;  // The commit has landed, and the mark may lag.
}

void RequireNoLostCommits(const std::filesystem::path& directory,
                          const std::function<Sequence()>& read_newest) {
  if (directory.empty()) return;
  Mark mark;
  Descriptor file(directory / "locks", O_RDONLY);
  if (pread(file.number(), &mark, sizeof mark, 0) < 0) file.Fail("read");
  Sequence newest = read_newest();
  if (mark.checksum != ChecksumOf(mark.sequence) || mark.sequence <= newest) return;
  throw StorageError(Concat("The catalog in ", directory.string(), " lacks its last ",
                            Number(mark.sequence) - Number(newest),
                            " commits: catalog.sqlite-wal is damaged or missing, or catalog.sqlite "
                            "is an older copy. Restore them, or delete the file ",
                            file.path().string(), " to go on without those commits."));
}

}  // namespace upwell
