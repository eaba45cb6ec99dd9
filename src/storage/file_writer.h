#pragma once

#include <deque>
#include <exception>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "storage/data_file.h"
#include "storage/file_system.h"

namespace upwell {

// The rows in a group whose rows are this wide. A power of two, so that the groups of an overlay
// line up with those of its fragment.
uint32_t GroupRowsFor(uint64_t row_bytes);

struct ColumnValues {
  FieldId field{};
  uint32_t type_revision = 0;
  std::string name;  // For people who open the file with other tools.
  std::vector<ArrayPtr> chunks;
};

// Writes the data files of one transaction, and removes them again unless told to keep them.
// Thread-safe.
class FileWriter {
 public:
  // File names record `pinned`, which lets VACUUM tell a write in flight from one that failed.
  FileWriter(FileSystem& file_system, Sequence pinned)
      : file_system_(file_system), pinned_(pinned) {}
  FileWriter(const FileWriter&) = delete;
  FileWriter& operator=(const FileWriter&) = delete;
  ~FileWriter();

  DataFilePtr Write(ObjectId table, std::vector<ColumnValues> columns);
  bool HasFiles();

  // Takes over the files that another writer has finished.
  void Adopt(FileWriter& other);
  // The same for a file that another process has written and made durable.
  void Adopt(const DataFile& file);
  // Makes the files written so far durable, with their names.
  void Sync();
  // For when a commit has landed, or may have.
  void Keep();

  static std::string FolderOf(ObjectId table);
  // The sequence in a file's name, or nothing if Upwell did not name the file.
  static std::optional<Sequence> PinnedSequenceOf(const std::string& path);

 private:
  void SyncAllBut(size_t count);

  FileSystem& file_system_;
  Sequence pinned_;
  std::mutex mutex_;
  std::vector<std::string> paths_;
  std::deque<std::unique_ptr<WritableFile>> unsynced_files_;
  std::set<std::string> unsynced_folders_;
  std::exception_ptr sync_failure_;
};

}  // namespace upwell
