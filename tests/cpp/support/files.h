#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace upwell::test {

// A new, empty directory that is removed with this object.
class ScratchDirectory {
 public:
  ScratchDirectory();
  ScratchDirectory(const ScratchDirectory&) = delete;
  ScratchDirectory& operator=(const ScratchDirectory&) = delete;
  ~ScratchDirectory();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// Regular files at any depth, sorted. None if the directory is absent.
std::vector<std::filesystem::path> FilesUnder(const std::filesystem::path& directory);
std::string ReadFile(const std::filesystem::path& file);
void WriteFile(const std::filesystem::path& file, std::string_view bytes);

}  // namespace upwell::test
