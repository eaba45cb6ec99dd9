#include "storage/file_reader.h"

#include <arrow/array.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include <algorithm>
#include <atomic>

#include "storage/arrow_status.h"
#include "storage/buffer_pool.h"
#include "storage/parquet.h"
#include "storage/read_errors.h"

namespace upwell {
namespace {

// Of metadata, for each column of each group, roughly.
constexpr int64_t kParsedChunkBytes = 1024;
// A group is read whole once its pages have cost as much. Each that is wanted now counts this many
// times, since whoever wants several is likely to come back.
constexpr uint32_t kWeightOfWantedPage = 4;
constexpr uint32_t kPagesWorthAGroup = DataFile::kPagesPerGroup * 5 / 8;

ArrayPtr ReadInlined(const DataFile& file, uint32_t column) {
  DataFile::Decoded& decoded = *file.decoded;
  std::call_once(decoded.once, [&] {
    auto input = std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(file.inlined));
    arrow::ipc::IpcReadOptions options;
    options.memory_pool = BufferPool();
    decoded.rows =
        Unwrap(Unwrap(arrow::ipc::RecordBatchStreamReader::Open(input, options))->Next());
  });
  if (!decoded.rows) throw StorageError("it holds no rows");
  return decoded.rows->column(static_cast<int>(column));
}

}  // namespace

struct FileReader::OpenFile {
  OpenFile(FileSystem& file_system, const DataFile& file)
      : parquet(file_system, file), pages_read(file.GroupCount() * file.columns.size()) {}

  ParquetReader parquet;
  std::vector<std::atomic<uint32_t>> pages_read;  // By group, and then by column.
};

uint32_t FileReader::Part::end() const { return begin + values->length(); }

Cache::Key FileReader::KeyOf(const DataFile& file, const StoredColumn& column, uint32_t slot) {
  return {file.id, static_cast<uint32_t>(&column - file.columns.data()), slot};
}

ArrayPtr FileReader::ReadGroup(const DataFile& file, const StoredColumn& column, uint32_t group) {
  Cache::Key key = KeyOf(file, column, group);
  return NamingTheFile(file, [&] {
    if (file.path.empty()) return ReadInlined(file, key.column);
    if (auto cached = cache_.Find(key)) return std::static_pointer_cast<arrow::Array>(cached);
    ArrayPtr values =
        Open(file)->parquet.ReadGroup(file, static_cast<int>(key.column), static_cast<int>(group));
    cache_.Insert(key, values, arrow::util::TotalBufferSize(*values));
    return values;
  });
}

FileReader::Part FileReader::ReadPart(const DataFile& file, const StoredColumn& column,
                                      uint32_t row, uint32_t last_row, uint32_t pages_wanted) {
  uint32_t group = row / file.group_rows;
  auto find = [&](uint32_t slot) {
    return std::static_pointer_cast<arrow::Array>(cache_.Find(KeyOf(file, column, slot)));
  };
  uint32_t pages_held = (file.GroupEnd(group) - file.GroupBegin(group)) / file.PageRows();
  if (pages_wanted * kWeightOfWantedPage <= pages_held && MayReadPages(file, column)) {
    if (ArrayPtr whole = find(group)) return {whole, file.GroupBegin(group)};
    uint32_t page = row / file.PageRows();
    Cache::Key key = KeyOf(file, column, kFirstPage + page);
    ArrayPtr values = find(key.group);
    if (!values) {
      values = NamingTheFile(file, [&]() -> ArrayPtr {
        std::shared_ptr<OpenFile> open = Open(file);
        std::atomic<uint32_t>& pages_read =
            open->pages_read[group * file.columns.size() + key.column];
        if (pages_read++ + pages_wanted * kWeightOfWantedPage > kPagesWorthAGroup) {
          pages_read = 0;
          return nullptr;
        }
        // A page that is not kept is decoded only as far as it is wanted.
        uint32_t rows =
            column.is_ascending ? file.PageRows() : last_row + 1 - page * file.PageRows();
        return open->parquet.ReadPage(file, static_cast<int>(key.column), static_cast<int>(group),
                                      static_cast<int>(row % file.group_rows / file.PageRows()),
                                      rows);
      });
      // A key's page is searched, tested and read in turn. Keeping the others would cost more than
      // it saves.
      if (values && column.is_ascending)
        cache_.Insert(key, values, arrow::util::TotalBufferSize(*values));
    }
    if (values) return {values, page * file.PageRows()};
  }
  return {ReadGroup(file, column, group), file.GroupBegin(group)};
}

ArrayPtr FileReader::ReadRange(const DataFile& file, const StoredColumn& column, uint32_t begin,
                               uint32_t end) {
  std::vector<ArrayPtr> parts;
  for (uint32_t group = begin / file.group_rows; begin < end; ++group) {
    uint32_t count = std::min(end, file.GroupEnd(group)) - begin;
    ArrayPtr values = ReadGroup(file, column, group);
    parts.push_back(
        count == values->length() ? values : values->Slice(begin - file.GroupBegin(group), count));
    begin += count;
  }
  return parts.size() == 1 ? parts[0] : Combine(parts);
}

ArrayPtr FileReader::ReadRows(const DataFile& file, const StoredColumn& column, uint32_t begin,
                              std::span<const uint32_t> offsets) {
  std::vector<Pick> picks;
  auto count_before = [&](uint32_t row) -> size_t {
    return std::ranges::lower_bound(offsets, row - begin) - offsets.begin();
  };
  while (picks.empty() || !offsets.empty()) {
    uint32_t row = begin + (offsets.empty() ? 0 : offsets.front());
    std::span in_group = offsets.first(count_before(file.GroupEnd(row / file.group_rows)));
    uint32_t last_row = in_group.empty() ? row : begin + in_group.back();
    uint32_t pages = last_row / file.PageRows() - row / file.PageRows() + 1;
    Part part = ReadPart(file, column, row, last_row, std::min<size_t>(pages, in_group.size()));
    size_t count = count_before(part.end());
    picks.push_back({part.values, offsets.first(count), begin - part.begin});
    offsets = offsets.subspan(count);
  }
  return Gather(picks);
}

std::shared_ptr<const ParquetReader> FileReader::OpenParquet(const DataFile& file) {
  std::shared_ptr<OpenFile> open = Open(file);
  return {open, &open->parquet};
}

std::shared_ptr<FileReader::OpenFile> FileReader::Open(const DataFile& file) {
  Cache::Key key{file.id, 0, kWholeFile};
  if (auto cached = cache_.Find(key)) return std::static_pointer_cast<OpenFile>(cached);
  auto open = std::make_shared<OpenFile>(file_system_, file);
  cache_.Insert(
      key, open,
      static_cast<int64_t>(file.footer.bytes) + std::ssize(open->pages_read) * kParsedChunkBytes);
  return open;
}

}  // namespace upwell
