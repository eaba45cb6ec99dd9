#include <arrow/filesystem/filesystem.h>
#include <arrow/io/interfaces.h>
#include <arrow/util/io_util.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <tuple>
#include <utility>

#include "storage/arrow_status.h"
#include "storage/read_ahead.h"
#include "storage/s3.h"
#include "upwell/error.h"

namespace upwell {
namespace {

// A refusal arrives in the same buffer as data would, and is lost if it does not fit.
constexpr size_t kMinReadBytes = 4096;

void Check(const arrow::Status& status, const char* action, const std::string& key) {
  if (status.ok()) return;
  upwell::Check(status.WithMessage("Could not ", action, " s3://", key, ": ", status.message()));
}

template <typename T>
T Unwrap(arrow::Result<T> result, const char* action, const std::string& key) {
  Check(result.status(), action, key);
  return std::move(result).ValueUnsafe();
}

class Upload final : public WritableFile {
 public:
  Upload(arrow::fs::FileSystem& client, std::string key)
      : key_(std::move(key)), stream_(Unwrap(client.OpenOutputStream(key_), "create", key_)) {}
  // Left to itself, the stream would publish what it has.
  ~Upload() override { std::ignore = stream_->Abort(); }

  void Write(std::span<const uint8_t> bytes) override {
    Check(stream_->Write(bytes.data(), std::ssize(bytes)), "write", key_);
  }
  void Finish() override { Check(stream_->Close(), "write", key_); }
  // An object that S3 has acknowledged is durable.
  void Sync() override {}

 private:
  std::string key_;
  std::shared_ptr<arrow::io::OutputStream> stream_;
};

class S3 final : public FileSystem {
 public:
  explicit S3(const StorageUri& root)
      : client_(ConnectToS3(root)), prefix_(root.bucket + root.path + "/") {}

  std::unique_ptr<WritableFile> Create(const std::string& path) override {
    return std::make_unique<Upload>(*client_, prefix_ + path);
  }
  void SyncDirectory(const std::string& /*folder*/) override {}

  void Read(const std::string& path, uint64_t offset, std::span<uint8_t> bytes) override {
    if (bytes.empty() || ahead_.Take(path, offset, bytes)) return;
    if (bytes.size() >= kMinReadBytes) return Get(path, offset, bytes, bytes.size());
    std::array<uint8_t, kMinReadBytes> roomy{};
    Get(path, offset, roomy, bytes.size());
    std::copy_n(roomy.begin(), bytes.size(), bytes.begin());
  }

  bool IsRemote() const override { return true; }
  void Prefetch(const std::string& path, const std::vector<Range>& ranges) override {
    ahead_.Start(path, ranges, [&](Range range) {
      return Open(path, range)
          ->ReadAsync(static_cast<int64_t>(range.offset), static_cast<int64_t>(range.bytes));
    });
  }

  void Remove(const std::string& path) override {
    arrow::Status status = client_->DeleteFile(prefix_ + path);
    if (arrow::internal::ErrnoFromStatus(status) != ENOENT) Check(status, "remove", prefix_ + path);
  }

  std::vector<Entry> List(const std::string& folder) override {
    arrow::fs::FileSelector selector;
    selector.base_dir = folder.empty() ? prefix_.substr(0, prefix_.size() - 1) : prefix_ + folder;
    selector.recursive = folder.empty();
    selector.allow_not_found = true;
    std::vector<Entry> entries;
    for (const auto& file : Unwrap(client_->GetFileInfo(selector), "list", selector.base_dir)) {
      if (!file.IsFile() || !file.path().starts_with(prefix_)) continue;
      std::string path = file.path().substr(prefix_.size());
      if (std::ranges::count(path, '/') == 1) {
        entries.push_back({path, static_cast<uint64_t>(file.size())});
      }
    }
    return entries;
  }

 private:
  void Get(const std::string& path, uint64_t offset, std::span<uint8_t> bytes,
           size_t needed) const {
    // Arrow can count a short answer as whole. Old bytes must not stand in for the missing ones.
    std::ranges::fill(bytes, 0);
    auto file = Open(path, {offset, bytes.size()});
    auto count = file->ReadAt(static_cast<int64_t>(offset), std::ssize(bytes), bytes.data());
    if (std::cmp_less(Unwrap(count, "read", prefix_ + path), needed)) {
      throw StorageError("s3://" + prefix_ + path + " is truncated.");
    }
  }

  // Told a size, Arrow makes no request to learn it.
  std::shared_ptr<arrow::io::RandomAccessFile> Open(const std::string& path, Range range) const {
    arrow::fs::FileInfo file(prefix_ + path, arrow::fs::FileType::File);
    file.set_size(static_cast<int64_t>(range.end()));
    return Unwrap(client_->OpenInputFile(file), "open", file.path());
  }

  std::shared_ptr<arrow::fs::FileSystem> client_;
  std::string prefix_;
  ReadAhead ahead_;
};

}  // namespace

std::shared_ptr<FileSystem> S3FileSystem(const StorageUri& root) {
  return std::make_shared<S3>(root);
}

}  // namespace upwell
