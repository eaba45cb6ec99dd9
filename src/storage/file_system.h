#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace upwell {

class WritableFile {
 public:
  virtual ~WritableFile() = default;
  virtual void Write(std::span<const uint8_t> bytes) = 0;
  // After the last write. The file can then be read, and starts on its way to the disk.
  virtual void Finish() = 0;
  // Makes the contents durable. The name is durable after FileSystem::SyncDirectory.
  virtual void Sync() = 0;
};

// All access to data files. Paths are relative to the data directory and have the form
// "folder/name". Thread-safe. A failure throws a StorageError that names the file.
class FileSystem {
 public:
  virtual ~FileSystem() = default;

  // Fails if the file exists. Makes its folder if need be.
  virtual std::unique_ptr<WritableFile> Create(const std::string& path) = 0;
  virtual void SyncDirectory(const std::string& folder) = 0;
  // Fills `bytes`, or fails.
  virtual void Read(const std::string& path, uint64_t offset, std::span<uint8_t> bytes) = 0;

  struct Range {
    uint64_t offset = 0;
    uint64_t bytes = 0;
    uint64_t end() const { return offset + bytes; }
  };
  // Whether a read takes so long to start that it pays to announce it.
  virtual bool IsRemote() const { return false; }
  // Starts fetching ranges that will soon be read, and does not wait.
  virtual void Prefetch(const std::string& /*path*/, const std::vector<Range>& /*ranges*/) {}

  // Succeeds if the file is gone already.
  virtual void Remove(const std::string& path) = 0;

  struct Entry {
    std::string path;
    uint64_t bytes = 0;
  };
  // The files of one folder, or of all if `folder` is empty.
  virtual std::vector<Entry> List(const std::string& folder) = 0;
};

std::shared_ptr<FileSystem> LocalFileSystem(const std::filesystem::path& data_directory);

// Makes a directory and its missing parents, durably.
void CreateDirectories(const std::filesystem::path& directory);

}  // namespace upwell
