#include "sql/s3_files.h"

#include <arrow/filesystem/filesystem.h>
#include <arrow/io/interfaces.h>
#include <fnmatch.h>

#include <duckdb/common/file_system.hpp>
#include <map>
#include <mutex>
#include <span>

#include "base/text.h"
#include "sql/errors.h"
#include "storage/s3.h"

namespace upwell::sql {
namespace {

constexpr std::string_view kScheme = "s3://";

using Opener = dd::optional_ptr<dd::FileOpener>;
using arrow::fs::FileInfo;

void Check(const arrow::Status& status, const std::string& path) {
  if (!status.ok()) throw dd::IOException("Could not use %s: %s", path, status.message());
}

template <typename T>
T Unwrap(arrow::Result<T> result, const std::string& path) {
  Check(result.status(), path);
  return std::move(result).ValueUnsafe();
}

std::string KeyOf(const std::string& path) { return path.substr(kScheme.size()); }

// `**` stands for any number of folders.
bool Matches(std::span<const std::string> names, std::span<const std::string> patterns) {
  if (names.empty() || patterns.empty()) return names.empty() && patterns.empty();
  const std::string& pattern = patterns.front();
  if (pattern == "**") {
    return patterns.size() == 1 || Matches(names, patterns.subspan(1)) ||
           Matches(names.subspan(1), patterns);
  }
  return fnmatch(pattern.c_str(), names[0].c_str(), 0) == 0 &&
         Matches(names.subspan(1), patterns.subspan(1));
}

struct Handle final : dd::FileHandle {
  using dd::FileHandle::FileHandle;
  ~Handle() override { Abort(); }

  void Close() override {
    if (output) Check(output->Close(), path);
  }
  // An upload that was not closed leaves the object as it was.
  void Abort() const {
    if (output) std::ignore = output->Abort();
  }

  FileInfo info;
  std::shared_ptr<arrow::io::RandomAccessFile> input;
  std::shared_ptr<arrow::io::OutputStream> output;
  int64_t position = 0;
};

Handle& Ours(dd::FileHandle& handle) { return handle.Cast<Handle>(); }

class S3Files final : public dd::FileSystem {
 public:
  explicit S3Files(StorageUri storage) : storage_(std::move(storage)) {}

  std::string GetName() const override { return "S3FileSystem"; }
  bool CanHandleFile(const std::string& path) override { return path.starts_with(kScheme); }
  bool CanSeek() override { return true; }
  bool OnDiskFile(dd::FileHandle& /*handle*/) override { return false; }

  dd::unique_ptr<dd::FileHandle> OpenFile(const std::string& path, dd::FileOpenFlags flags,
                                          Opener /*opener*/) override {
    arrow::fs::FileSystem& client = ClientFor(path);
    auto handle = dd::make_uniq<Handle>(*this, path, flags);
    if (flags.OpenForWriting()) {
      if (flags.OpenForReading() || flags.OpenForAppending()) {
        throw dd::NotImplementedException("A file on S3 can only be written whole: %s", path);
      }
      handle->output = Unwrap(client.OpenOutputStream(KeyOf(path)), path);
      return handle;
    }
    handle->info = InfoOf(path);
    if (!handle->info.IsFile() && flags.ReturnNullIfNotExists()) return nullptr;
    handle->input = Unwrap(client.OpenInputFile(handle->info), path);
    return handle;
  }

  void Read(dd::FileHandle& handle, void* buffer, int64_t size, dd::idx_t offset) override {
    if (ReadSome(Ours(handle), buffer, size, static_cast<int64_t>(offset)) < size) {
      throw dd::IOException("%s is truncated", handle.path);
    }
  }
  int64_t Read(dd::FileHandle& handle, void* buffer, int64_t size) override {
    int64_t count = ReadSome(Ours(handle), buffer, size, Ours(handle).position);
    Ours(handle).position += count;
    return count;
  }
  int64_t Write(dd::FileHandle& handle, void* buffer, int64_t size) override {
    Check(Ours(handle).output->Write(buffer, size), handle.path);
    Ours(handle).position += size;
    return size;
  }
  void FileSync(dd::FileHandle& /*handle*/) override {}
  void AbortFileWrite(dd::FileHandle& handle) override { Ours(handle).Abort(); }

  void Seek(dd::FileHandle& handle, dd::idx_t offset) override {
    Ours(handle).position = static_cast<int64_t>(offset);
  }
  dd::idx_t SeekPosition(dd::FileHandle& handle) override { return Ours(handle).position; }
  int64_t GetFileSize(dd::FileHandle& handle) override {
    return Ours(handle).output ? Ours(handle).position : Ours(handle).info.size();
  }
  dd::FileType GetFileType(dd::FileHandle& /*handle*/) override {
    return dd::FileType::FILE_TYPE_REGULAR;
  }
  dd::timestamp_t GetLastModifiedTime(dd::FileHandle& handle) override {
    return dd::timestamp_t(Ours(handle).info.mtime().time_since_epoch().count() / 1000);
  }

  bool FileExists(const std::string& path, Opener /*opener*/) override {
    return InfoOf(path).IsFile();
  }
  bool DirectoryExists(const std::string& path, Opener /*opener*/) override {
    return InfoOf(path).IsDirectory();
  }
  // A folder is there once it has a file.
  void CreateDirectory(const std::string& /*path*/, Opener /*opener*/) override {}
  void RemoveFile(const std::string& path, Opener /*opener*/) override {
    Check(ClientFor(path).DeleteFile(KeyOf(path)), path);
  }

  bool ListFiles(const std::string& folder,
                 const std::function<void(const std::string&, bool)>& visit,
                 dd::FileOpener* /*opener*/) override {
    for (const FileInfo& file : List(folder, false)) visit(file.base_name(), file.IsDirectory());
    return true;
  }

  dd::vector<dd::OpenFileInfo> Glob(const std::string& path, dd::FileOpener* /*opener*/) override {
    ClientFor(path);
    if (!HasGlob(path)) {
      return InfoOf(path).IsFile() ? dd::vector<dd::OpenFileInfo>{path}
                                   : dd::vector<dd::OpenFileInfo>{};
    }
    size_t fixed = path.rfind('/', path.find_first_of("*?["));
    std::vector<std::string> patterns = dd::StringUtil::Split(path.substr(fixed), '/');
    dd::vector<dd::OpenFileInfo> matches;
    for (const FileInfo& file :
         List(path.substr(0, fixed), patterns.size() > 1 || patterns[0] == "**")) {
      std::string found = Concat(kScheme, file.path());
      if (file.IsFile() && Matches(dd::StringUtil::Split(found.substr(fixed), '/'), patterns)) {
        matches.emplace_back(found);
      }
    }
    std::sort(matches.begin(), matches.end());
    return matches;
  }

 private:
  static int64_t ReadSome(Handle& file, void* buffer, int64_t size, int64_t offset) {
    size = std::min(size, file.info.size() - offset);
    return size <= 0 ? 0 : Unwrap(file.input->ReadAt(offset, size, buffer), file.path);
  }

  FileInfo InfoOf(const std::string& path) {
    return Unwrap(ClientFor(path).GetFileInfo(KeyOf(path)), path);
  }

  std::vector<FileInfo> List(const std::string& folder, bool recursive) {
    arrow::fs::FileSelector selector;
    selector.base_dir = KeyOf(folder);
    selector.recursive = recursive;
    selector.allow_not_found = true;
    return Unwrap(ClientFor(folder).GetFileInfo(selector), folder);
  }

  arrow::fs::FileSystem& ClientFor(const std::string& path) try {
    StorageUri uri = StorageUri::Parse(path.substr(0, path.find_first_of("*?[")));
    // A view would keep them, and errors would show them.
    if (!uri.keys.empty()) {
      throw InvalidStatementError(
          "A path cannot hold S3 keys. Give them as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.");
    }
    std::scoped_lock lock(mutex_);
    std::shared_ptr<arrow::fs::FileSystem>& client = clients_[uri.bucket];
    if (client) return *client;
    uri.keys = storage_.keys;
    // On AWS, another bucket may be in another region.
    if (uri.bucket == storage_.bucket || storage_.parameters.contains("endpoint_override")) {
      uri.parameters = storage_.parameters;
    }
    return *(client = ConnectToS3(uri));
  } catch (const Error& error) {
    ThrowIntoDuckDb(error);
  }

  StorageUri storage_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<arrow::fs::FileSystem>> clients_;  // By bucket.
};

}  // namespace

void RegisterS3Files(dd::DatabaseInstance& instance, const StorageUri& storage) {
  instance.GetFileSystem().RegisterSubSystem(dd::make_uniq<S3Files>(storage));
}

}  // namespace upwell::sql
