#pragma once

#include <atomic>
#include <condition_variable>
#include <filesystem>
#include <memory>
#include <mutex>

#include "storage/file_system.h"

namespace upwell::test {

// The real file system, with counters, a gate and a fuse.
class WatchedFileSystem final : public FileSystem {
 public:
  explicit WatchedFileSystem(const std::filesystem::path& data_directory);

  std::unique_ptr<WritableFile> Create(const std::string& path) override;
  void SyncDirectory(const std::string& folder) override;
  void Read(const std::string& path, uint64_t offset, std::span<uint8_t> bytes) override;
  void Remove(const std::string& path) override;
  std::vector<Entry> List(const std::string& folder) override;

  // Stops the next thread that has written its files and is about to commit them, until Release.
  void HoldNextWrite() { SetGate(Gate::kBeforeCommit); }
  void HoldNextRead() { SetGate(Gate::kBeforeRead); }
  // False if no thread arrived in a generous time.
  bool WaitUntilHeld();
  void Release() { SetGate(Gate::kOpen); }

  // After this many more operations every one fails, as on a disk that has gone, until Repair.
  void FailAfter(int64_t operations) { operations_left_ = operations; }
  void Repair() { operations_left_ = INT64_MAX; }

  std::atomic<int64_t> bytes_read = 0;
  std::atomic<int64_t> files_created = 0;

 private:
  enum class Gate { kOpen, kBeforeCommit, kBeforeRead, kHolding };

  void SetGate(Gate gate);
  void StopIf(Gate gate);
  void Spend(const std::string& path);

  std::shared_ptr<FileSystem> real_;
  std::atomic<int64_t> operations_left_ = INT64_MAX;
  std::mutex mutex_;
  std::condition_variable gate_changed_;
  Gate gate_ = Gate::kOpen;
};

}  // namespace upwell::test
