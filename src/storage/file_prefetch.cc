// The part of FileReader that asks remote storage for what will soon be read.

#include "storage/file_reader.h"
#include "storage/parquet.h"
#include "storage/read_errors.h"

namespace upwell {
namespace {

// From S3, a chunk of this size comes about as soon as one of its pages would.
constexpr uint64_t kSmallChunkBytes = 2 << 20;

}  // namespace

bool FileReader::MayReadPages(const DataFile& file, const StoredColumn& column) const {
  return !file.path.empty() &&
         (!IsRemote() || column.decoded_bytes / file.GroupCount() > kSmallChunkBytes);
}

void FileReader::PrefetchFooter(const DataFile& file) {
  if (file.path.empty() || cache_.Contains({file.id, 0, kWholeFile})) return;
  file_system_.Prefetch(file.path, {{file.footer.offset, file.footer.bytes}});
}

void FileReader::Prefetch(const DataFile& file, const std::vector<const StoredColumn*>& columns,
                          const Bitmap& rows) {
  if (file.path.empty() || !IsRemote()) return;
  std::vector<Cache::Key> chunks;
  for (uint32_t group = 0; group < file.GroupCount(); ++group) {
    uint64_t count = rows.CountIn(file.GroupBegin(group), file.GroupEnd(group));
    if (count == 0) continue;
    bool is_whole = count == file.GroupEnd(group) - file.GroupBegin(group);
    for (const StoredColumn* column : columns) {
      Cache::Key key = KeyOf(file, *column, group);
      if ((is_whole || !MayReadPages(file, *column)) && !cache_.Contains(key))
        chunks.push_back(key);
    }
  }
  if (chunks.empty()) return;
  NamingTheFile(file, [&] {
    std::shared_ptr<const ParquetReader> parquet = OpenParquet(file);
    std::vector<FileSystem::Range> ranges;
    ranges.reserve(chunks.size());
    for (const Cache::Key& chunk : chunks) {
      ranges.push_back(
          parquet->RangeOf(file, static_cast<int>(chunk.column), static_cast<int>(chunk.group)));
    }
    file_system_.Prefetch(file.path, ranges);
  });
}

}  // namespace upwell
