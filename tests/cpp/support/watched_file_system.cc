#include "support/watched_file_system.h"

#include "upwell/error.h"

namespace upwell::test {
namespace {

// Only a failing test waits this long.
constexpr std::chrono::seconds kPatience{30};

}  // namespace

WatchedFileSystem::WatchedFileSystem(const std::filesystem::path& data_directory)
    : real_(LocalFileSystem(data_directory)) {}

std::unique_ptr<WritableFile> WatchedFileSystem::Create(const std::string& path) {
  Spend(path);
  ++files_created;
  return real_->Create(path);
}

void WatchedFileSystem::SyncDirectory(const std::string& folder) {
  Spend(folder);
  real_->SyncDirectory(folder);
  std::unique_lock lock(mutex_);
  if (gate_ != Gate::kArmed) return;
  gate_ = Gate::kHolding;
  gate_changed_.notify_all();
  gate_changed_.wait_for(lock, kPatience, [&] { return gate_ != Gate::kHolding; });
}

void WatchedFileSystem::Read(const std::string& path, uint64_t offset, std::span<uint8_t> bytes) {
  Spend(path);
  bytes_read += std::ssize(bytes);
  real_->Read(path, offset, bytes);
}

void WatchedFileSystem::Remove(const std::string& path) {
  Spend(path);
  real_->Remove(path);
}

std::vector<FileSystem::Entry> WatchedFileSystem::List(const std::string& folder) {
  Spend(folder);
  return real_->List(folder);
}

void WatchedFileSystem::HoldNextWrite() {
  std::lock_guard lock(mutex_);
  gate_ = Gate::kArmed;
}

bool WatchedFileSystem::WaitUntilHeld() {
  std::unique_lock lock(mutex_);
  return gate_changed_.wait_for(lock, kPatience, [&] { return gate_ == Gate::kHolding; });
}

void WatchedFileSystem::Release() {
  std::lock_guard lock(mutex_);
  gate_ = Gate::kOpen;
  gate_changed_.notify_all();
}

void WatchedFileSystem::Spend(const std::string& path) {
  if (--operations_left_ < 0) throw StorageError("The disk is gone: " + path);
}

}  // namespace upwell::test
