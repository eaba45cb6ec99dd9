#include "storage/file_writer.h"

#include <arrow/array.h>
#include <arrow/chunked_array.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <bit>
#include <cinttypes>
#include <cstdio>
#include <utility>

#include "storage/arrow_status.h"
#include "storage/buffer_pool.h"
#include "storage/keys.h"
#include "storage/parquet.h"

namespace upwell {
namespace {

constexpr int64_t kInlineBytes = 32 << 10;
constexpr uint64_t kGroupRows = 64 << 10;
constexpr uint64_t kGroupBytes = 16 << 20;
// Syncing later lets the disk work meanwhile, but each file keeps a descriptor until then.
constexpr size_t kMaxUnsyncedFiles = 16;

std::string Hex(int64_t number) {
  std::string digits(16, '0');
  std::snprintf(digits.data(), digits.size() + 1, "%016" PRIx64, static_cast<uint64_t>(number));
  return digits;
}

std::string FileName(Sequence pinned, FileId id) {
  return Hex(Number(pinned)) + "-" + Hex(Number(id)) + ".parquet";
}

std::string ToIpc(const std::vector<ColumnValues>& columns, int64_t rows) {
  arrow::FieldVector fields;
  Batch arrays;
  for (const ColumnValues& column : columns) {
    arrays.push_back(Compacted(Combine(column.chunks)));
    fields.push_back(arrow::field("", arrays.back()->type()));
  }
  auto batch = arrow::RecordBatch::Make(arrow::schema(fields), rows, arrays);
  auto sink = Unwrap(arrow::io::BufferOutputStream::Create(kInlineBytes / 8, BufferPool()));
  arrow::ipc::IpcWriteOptions options;
  options.memory_pool = BufferPool();
  auto writer = Unwrap(arrow::ipc::MakeStreamWriter(sink, batch->schema(), options));
  Check(writer->WriteRecordBatch(*batch));
  Check(writer->Close());
  return Unwrap(sink->Finish())->ToString();
}

bool IsAscending(const std::vector<ArrayPtr>& chunks) {
  bool is_ascending = IsSignedInteger(*chunks.front()->type());
  int64_t last = INT64_MIN;
  for (const ArrayPtr& chunk : chunks) {
    if (!is_ascending || chunk->null_count() > 0) return false;
    WithNumbers(*chunk, [&](auto numbers) {
      if (numbers.empty()) return;
      is_ascending =
          std::exchange(last, numbers.back()) <= numbers.front() && std::ranges::is_sorted(numbers);
    });
  }
  return is_ascending;
}

StoredColumn Describe(const ColumnValues& column, const DataFile& file) {
  StoredColumn stored{.field = column.field, .type_revision = column.type_revision};
  stored.decoded_bytes = ByteSize(column.chunks);
  stored.is_ascending = IsAscending(column.chunks);
  arrow::ChunkedArray values(column.chunks);
  for (uint32_t group = 0; group < file.GroupCount(); ++group) {
    Bounds bounds;
    auto slice = values.Slice(file.GroupBegin(group), file.group_rows);
    for (const ArrayPtr& chunk : slice->chunks()) bounds.Widen(Bounds::Of(*chunk));
    stored.bounds.Widen(bounds);
    if (file.GroupCount() > 1) stored.group_bounds.push_back(std::move(bounds));
  }
  return stored;
}

}  // namespace

uint32_t GroupRowsFor(uint64_t row_bytes) {
  return std::bit_floor(std::clamp<uint64_t>(kGroupBytes / (row_bytes + 1), 1, kGroupRows));
}

FileWriter::~FileWriter() {
  for (const std::string& path : paths_) {
    try {
      file_system_.Remove(path);
    } catch (const std::exception&) {
      return;  // VACUUM finds the rest.
    }
  }
}

DataFilePtr FileWriter::Write(ObjectId table, std::vector<ColumnValues> columns) {
  std::ranges::sort(columns, {}, &ColumnValues::field);
  auto file = std::make_shared<DataFile>();
  file->id = RandomId<FileId>();
  int64_t bytes = 0;
  for (ColumnValues& column : columns) {
    for (ArrayPtr& chunk : column.chunks) chunk = WithoutDictionary(chunk);
    bytes += ByteSize(column.chunks);
  }
  int64_t rows = arrow::ChunkedArray(columns.front().chunks).length();
  bool is_inlined = bytes <= kInlineBytes && rows <= int64_t{kGroupRows};
  file->rows = rows;
  file->group_rows = GroupRowsFor(bytes / rows);
  file->decoded_bytes = bytes;
  for (const ColumnValues& column : columns) file->columns.push_back(Describe(column, *file));

  if (is_inlined) {
    file->inlined = ToIpc(columns, rows);
    file->stored_bytes = file->inlined.size();
    return file;
  }
  file->path = FolderOf(table) + "/" + FileName(pinned_, file->id);
  std::unique_ptr<WritableFile> output = file_system_.Create(file->path);
  {
    std::scoped_lock lock(mutex_);
    paths_.push_back(file->path);
    unsynced_folders_.insert(FolderOf(table));
  }
  WriteParquet(columns, *output, *file);
  output->Finish();
  {
    std::scoped_lock lock(mutex_);
    unsynced_files_.push_back(std::move(output));
  }
  SyncAllBut(kMaxUnsyncedFiles);
  return file;
}

void FileWriter::SyncAllBut(size_t count) {
  for (std::unique_lock lock(mutex_); unsynced_files_.size() > count; lock.lock()) {
    std::unique_ptr<WritableFile> oldest = std::move(unsynced_files_.front());
    unsynced_files_.pop_front();
    lock.unlock();
    try {
      oldest->Sync();
    } catch (const StorageError&) {
      // It may belong to an earlier statement, whose work a commit must then not rely on.
      lock.lock();
      sync_failure_ = std::current_exception();
      throw;
    }
  }
}

void FileWriter::Adopt(FileWriter& other) {
  {
    std::scoped_lock lock(mutex_, other.mutex_);
    std::ranges::move(std::exchange(other.paths_, {}), std::back_inserter(paths_));
    std::ranges::move(std::exchange(other.unsynced_files_, {}),
                      std::back_inserter(unsynced_files_));
    unsynced_folders_.merge(other.unsynced_folders_);
  }
  SyncAllBut(kMaxUnsyncedFiles);
}

void FileWriter::Adopt(const DataFile& file) {
  std::scoped_lock lock(mutex_);
  if (!file.path.empty()) paths_.push_back(file.path);
}

void FileWriter::Sync() {
  SyncAllBut(0);
  std::scoped_lock lock(mutex_);
  if (sync_failure_) std::rethrow_exception(sync_failure_);
  for (const std::string& folder : unsynced_folders_) file_system_.SyncDirectory(folder);
  unsynced_folders_.clear();
}

bool FileWriter::HasFiles() {
  std::scoped_lock lock(mutex_);
  return !paths_.empty();
}

void FileWriter::Keep() {
  std::scoped_lock lock(mutex_);
  paths_.clear();
}

std::string FileWriter::FolderOf(ObjectId table) { return Hex(Number(table)); }

std::optional<Sequence> FileWriter::PinnedSequenceOf(const std::string& path) {
  std::string name = path.substr(path.find('/') + 1);
  if (name.size() != FileName({}, {}).size()) return std::nullopt;
  Sequence pinned{std::strtoll(name.c_str(), nullptr, 16)};
  FileId id{std::strtoll(name.c_str() + Hex(0).size() + 1, nullptr, 16)};
  return name == FileName(pinned, id) ? std::optional(pinned) : std::nullopt;
}

}  // namespace upwell
