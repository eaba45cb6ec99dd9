#include "storage/file_reader.h"

#include <arrow/array.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include "storage/arrow_status.h"
#include "storage/parquet.h"

namespace upwell {
namespace {

// Stands for the file as a whole in a cache key.
constexpr uint32_t kWholeFile = UINT32_MAX;
// How much larger a parsed footer is than its bytes, roughly.
constexpr int64_t kFooterExpansion = 16;

}  // namespace

ArrayPtr FileReader::ReadGroup(const DataFile& file, const StoredColumn& column, uint32_t group) {
  auto index = static_cast<uint32_t>(&column - file.columns.data());
  try {
    return file.path.empty() ? ReadInlined(file, index) : ReadParquet(file, index, group);
  } catch (const LimitError&) {
    throw;
  } catch (const std::exception& error) {
    std::string name = file.path.empty() ? "data inlined in the catalog" : "data file " + file.path;
    throw StorageError("Could not read " + name + ": " + error.what());
  }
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
  while (picks.empty() || !offsets.empty()) {
    uint32_t group = (begin + (offsets.empty() ? 0 : offsets.front())) / file.group_rows;
    size_t count =
        std::ranges::lower_bound(offsets, file.GroupEnd(group) - begin) - offsets.begin();
    picks.push_back(
        {ReadGroup(file, column, group), offsets.first(count), begin - file.GroupBegin(group)});
    offsets = offsets.subspan(count);
  }
  return Gather(picks);
}

ArrayPtr FileReader::ReadInlined(const DataFile& file, uint32_t column) {
  Cache::Key key{file.id, kWholeFile, 0};
  auto batch = std::static_pointer_cast<arrow::RecordBatch>(cache_.Find(key));
  if (!batch) {
    auto input = std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(file.inlined));
    batch = Unwrap(Unwrap(arrow::ipc::RecordBatchStreamReader::Open(input))->Next());
    if (!batch) throw StorageError("it holds no rows");
    cache_.Insert(key, batch, static_cast<int64_t>(file.stored_bytes) * 2);
  }
  return batch->column(static_cast<int>(column));
}

ArrayPtr FileReader::ReadParquet(const DataFile& file, uint32_t column, uint32_t group) {
  Cache::Key key{file.id, column, group};
  if (auto cached = cache_.Find(key)) return std::static_pointer_cast<arrow::Array>(cached);

  Cache::Key footer_key{file.id, kWholeFile, 0};
  auto reader = std::static_pointer_cast<ParquetReader>(cache_.Find(footer_key));
  if (!reader) {
    reader = std::make_shared<ParquetReader>(file_system_, file);
    cache_.Insert(footer_key, reader, static_cast<int64_t>(file.footer.bytes) * kFooterExpansion);
  }
  ArrayPtr values =
      reader->Read(file.columns[column], static_cast<int>(column), static_cast<int>(group));
  if (values->length() != file.GroupEnd(group) - file.GroupBegin(group)) {
    throw StorageError("a group has the wrong number of rows");
  }
  cache_.Insert(key, values, arrow::util::TotalBufferSize(*values));
  return values;
}

}  // namespace upwell
