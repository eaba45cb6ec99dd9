#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "upwell/error.h"

namespace upwell {

// An open file, which knows its name for the sake of error messages.
class Descriptor {
 public:
  Descriptor(std::filesystem::path path, int flags)
      : path_(std::move(path)), number_(open(path_.c_str(), flags | O_CLOEXEC, 0666)) {
    if (number_ < 0) Fail("open");
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(number_); }

  int number() const { return number_; }
  const std::filesystem::path& path() const { return path_; }

  void Sync() const {
    if (fsync(number_) != 0) Fail("sync");
  }
  [[noreturn]] void Fail(const std::string& action) const {
    std::string reason = std::generic_category().message(errno);
    throw StorageError("Could not " + action + " " + path_.string() + ": " + reason + ".");
  }

 private:
  std::filesystem::path path_;
  int number_;
};

}  // namespace upwell
