#pragma once

#include <optional>

#include "storage/bitmap.h"
#include "storage/cache.h"
#include "storage/data_file.h"
#include "storage/file_system.h"
#include "storage/key_index.h"
#include "storage/value_filter.h"

namespace upwell {

class ParquetReader;

// Decodes data files through the cache. Thread-safe. Damage throws a StorageError that names the
// file.
class FileReader {
 public:
  explicit FileReader(FileSystem& file_system) : file_system_(file_system) {}

  void SetCacheBytes(int64_t bytes) { cache_.SetCapacity(bytes); }

  ArrayPtr ReadGroup(const DataFile& file, const StoredColumn& column, uint32_t group);
  // The rows [begin, end), which may span groups.
  ArrayPtr ReadRange(const DataFile& file, const StoredColumn& column, uint32_t begin,
                     uint32_t end);
  // The rows at the ascending `offsets` from `begin`. Only the groups that hold them are read, or
  // only the pages.
  ArrayPtr ReadRows(const DataFile& file, const StoredColumn& column, uint32_t begin,
                    std::span<const uint32_t> offsets);

  // The ascending rows that may hold the sought values, none of which is NULL. Nothing if a scan
  // would be as quick.
  std::optional<Indices> LookUp(const DataFile& file, const StoredColumn& column,
                                const ValueFilter& sought);

  // On remote storage, these start fetching what is not cached and will soon be read.
  bool IsRemote() const { return file_system_.IsRemote(); }
  void PrefetchFooter(const DataFile& file);
  void Prefetch(const DataFile& file, const std::vector<const StoredColumn*>& columns,
                const Bitmap& rows);

 private:
  struct OpenFile;
  // The rows of a page or of a group.
  struct Part {
    ArrayPtr values;
    uint32_t begin = 0;
    uint32_t end() const;
  };

  // Stand for other things than a group in a cache key.
  enum Slot : uint32_t {
    kFirstPage = 1U << 31U,
    kLookupCount = UINT32_MAX - 2,
    kKeyIndex,
    kWholeFile
  };

  static Cache::Key KeyOf(const DataFile& file, const StoredColumn& column, uint32_t slot);
  // The part that holds the row. The caller expects to ask for so many pages of its group, and for
  // nothing in it after `last_row`.
  Part ReadPart(const DataFile& file, const StoredColumn& column, uint32_t row, uint32_t last_row,
                uint32_t pages_wanted);
  std::shared_ptr<OpenFile> Open(const DataFile& file);
  std::shared_ptr<const ParquetReader> OpenParquet(const DataFile& file);
  bool MayReadPages(const DataFile& file, const StoredColumn& column) const;

  // The first row of an ascending column whose value is at least `key`.
  uint32_t LowerBound(const DataFile& file, const StoredColumn& column, int64_t key);
  std::shared_ptr<KeyIndex> IndexOf(const DataFile& file, const StoredColumn& column);

  FileSystem& file_system_;
  Cache cache_;
};

}  // namespace upwell
