#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>

namespace upwell::test {

// A directory's files by relative path. A folder has no bytes.
using Image = std::map<std::filesystem::path, std::optional<std::string>>;

Image ReadImage(const std::filesystem::path& root);
// Replaces whatever is there.
void WriteImage(const std::filesystem::path& root, const Image& image);

// While it lives, it sees each system call that Upwell or SQLite makes under `root`. It can fail
// them, and knows what a loss of power would leave. What is there at the start counts as synced.
class Disk {
 public:
  enum class Call : uint8_t { kRead, kWrite, kCreate, kChange, kSync };
  // Given the call and its number from 0, returns the errno that it is to fail with, or 0.
  using Faults = std::function<int(Call, int64_t)>;

  Disk(std::filesystem::path root, Faults faults);
  Disk(const Disk&) = delete;
  Disk& operator=(const Disk&) = delete;
  ~Disk();

  int64_t calls() const { return calls_; }
  // All that was synced, and nothing else.
  Image Durable() const;

  // For the functions that stand in for the C library's. Each returns an errno, or 0.
  static int Enter(Call call, const char* path);
  static int Enter(Call call, int descriptor);

 private:
  void Sync(const std::filesystem::path& path);

  std::filesystem::path root_;
  Faults faults_;
  int64_t calls_ = 0;
  std::map<std::filesystem::path, std::string> synced_bytes_;
  // For each folder: its entries, and whether each is a folder.
  std::map<std::filesystem::path, std::map<std::filesystem::path, bool>> synced_entries_;
};

}  // namespace upwell::test
