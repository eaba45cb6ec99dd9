#include "storage/file_system.h"

#include <algorithm>

#include "storage/descriptor.h"

namespace upwell {
namespace {

namespace fs = std::filesystem;

void CheckCode(const std::error_code& code, const std::string& action, const fs::path& path) {
  if (!code) return;
  throw StorageError("Could not " + action + " " + path.string() + ": " + code.message() + ".");
}

class LocalFile : public WritableFile {
 public:
  explicit LocalFile(const fs::path& path) : file_(path, O_WRONLY | O_CREAT | O_EXCL) {}

  void Write(std::span<const uint8_t> bytes) override {
    while (!bytes.empty()) {
      ssize_t written = write(file_.number(), bytes.data(), bytes.size());
      if (written < 0 && errno != EINTR) file_.Fail("write");
      if (written > 0) bytes = bytes.subspan(written);
    }
  }
  // Only a hint: Sync() reports whatever goes wrong.
  void Finish() override { sync_file_range(file_.number(), 0, 0, SYNC_FILE_RANGE_WRITE); }
  void Sync() override { file_.Sync(); }

 private:
  Descriptor file_;
};

class Local : public FileSystem {
 public:
  explicit Local(fs::path root) : root_(std::move(root)) {}

  std::unique_ptr<WritableFile> Create(const std::string& path) override {
    fs::path file = root_ / path;
    CreateDirectories(file.parent_path());
    return std::make_unique<LocalFile>(file);
  }

  void SyncDirectory(const std::string& folder) override {
    Descriptor(root_ / folder, O_RDONLY | O_DIRECTORY).Sync();
  }

  // Opens the file for each read, so that no number of files can use up the descriptors.
  void Read(const std::string& path, uint64_t offset, std::span<uint8_t> bytes) override {
    Descriptor file(root_ / path, O_RDONLY);
    while (!bytes.empty()) {
      ssize_t count = pread(file.number(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
      if (count == 0) throw StorageError(file.path().string() + " is truncated.");
      if (count < 0 && errno != EINTR) file.Fail("read");
      if (count < 0) continue;
      bytes = bytes.subspan(count);
      offset += count;
    }
  }

  void Remove(const std::string& path) override {
    std::error_code code;
    fs::remove(root_ / path, code);
    CheckCode(code, "remove", root_ / path);
  }

  std::vector<Entry> List(const std::string& folder) override {
    std::vector<Entry> entries;
    std::error_code code;
    for (fs::directory_iterator entry(root_ / folder, code), end; !code && entry != end;
         entry.increment(code)) {
      std::error_code not_a_file;
      uint64_t bytes = entry->file_size(not_a_file);
      std::string name = entry->path().filename().string();
      if (folder.empty() && entry->is_directory(not_a_file)) {
        std::ranges::copy(List(name), std::back_inserter(entries));
      } else if (!folder.empty() && !not_a_file) {
        entries.push_back({(fs::path(folder) / name).string(), bytes});
      }
    }
    if (code != std::errc::no_such_file_or_directory) CheckCode(code, "list", root_ / folder);
    return entries;
  }

 private:
  fs::path root_;
};

}  // namespace

std::shared_ptr<FileSystem> LocalFileSystem(const fs::path& data_directory) {
  return std::make_shared<Local>(fs::absolute(data_directory));
}

void CreateDirectories(const fs::path& directory) {
  std::error_code code;
  if (fs::is_directory(directory, code)) return;
  CreateDirectories(directory.parent_path());
  fs::create_directory(directory, code);
  CheckCode(code, "create the directory", directory);
  Descriptor(directory.parent_path(), O_RDONLY | O_DIRECTORY).Sync();
}

}  // namespace upwell
