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
  StopIf(Gate::kBeforeCommit);
}

void WatchedFileSystem::Read(const std::string& path, uint64_t offset, std::span<uint8_t> bytes) {
  Spend(path);
  StopIf(Gate::kBeforeRead);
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

bool WatchedFileSystem::WaitUntilHeld() {
  std::unique_lock lock(mutex_);
  return gate_changed_.wait_for(lock, kPatience, [&] { return gate_ == Gate::kHolding; });
}

void WatchedFileSystem::SetGate(Gate gate) {
  std::lock_guard lock(mutex_);
  gate_ = gate;
  gate_changed_.notify_all();
}

void WatchedFileSystem::StopIf(Gate gate) {
  std::unique_lock lock(mutex_);
  if (gate_ != gate) return;
  gate_ = Gate::kHolding;
  gate_changed_.notify_all();
  gate_changed_.wait_for(lock, kPatience, [&] { return gate_ != Gate::kHolding; });
}

void WatchedFileSystem::Spend(const std::string& path) {
  if (--operations_left_ < 0) throw StorageError("The disk is gone: " + path);
}

}  // namespace upwell::test
