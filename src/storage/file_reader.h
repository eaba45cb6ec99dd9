#pragma once

#include "storage/cache.h"
#include "storage/data_file.h"
#include "storage/file_system.h"

namespace upwell {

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
  // The rows at the ascending `offsets` from `begin`. Only the groups that hold them are read.
  ArrayPtr ReadRows(const DataFile& file, const StoredColumn& column, uint32_t begin,
                    std::span<const uint32_t> offsets);

 private:
  ArrayPtr ReadInlined(const DataFile& file, uint32_t column);
  ArrayPtr ReadParquet(const DataFile& file, uint32_t column, uint32_t group);

  FileSystem& file_system_;
  Cache cache_;
};

}  // namespace upwell
