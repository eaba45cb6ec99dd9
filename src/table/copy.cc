#include "table/copy.h"

#include <atomic>
#include <future>
#include <map>
#include <set>

#include "base/text.h"
#include "catalog/schema.h"
#include "table/delta.h"

namespace upwell {
namespace {

constexpr uint64_t kPieceBytes = 16 << 20;
// Enough to hide the latency of S3.
constexpr int kFilesAtOnce = 4;

// Each file's size, by its path.
using FileSizes = std::map<std::string, uint64_t>;

FileSizes FilesOf(SqlConnection& sql) {
  FileSizes files;
  std::vector<ObjectId> tables = ReadTablesChangedAfter(sql, Sequence{});
  for (ObjectId table : std::set(tables.begin(), tables.end())) {
    ReadAllDeltas(sql, table, [&](const std::string& delta) {
      for (const DataFilePtr& file : FilesIn(delta)) {
        if (!file->path.empty()) files[file->path] = file->stored_bytes;
      }
    });
  }
  return files;
}

void CopyFile(FileSystem& from, FileSystem& to, const std::string& path, uint64_t size,
              Monitor& monitor) {
  std::unique_ptr<WritableFile> copy = to.Create(path);
  std::vector<uint8_t> piece;
  for (uint64_t offset = 0; offset < size; offset += piece.size()) {
    monitor.Check();
    piece.resize(std::min(kPieceBytes, size - offset));
    from.Read(path, offset, piece);
    copy->Write(piece);
  }
  copy->Finish();
  copy->Sync();
}

void CopyFiles(FileSystem& from, FileSystem& to, const FileSizes& sizes, Monitor& monitor) {
  // A copy that was killed may have left some, perhaps in part.
  for (const FileSystem::Entry& left : to.List("")) {
    if (sizes.contains(left.path)) to.Remove(left.path);
  }
  std::vector<std::pair<std::string, uint64_t>> files(sizes.begin(), sizes.end());
  std::atomic<size_t> next = 0;
  auto work = [&] {
    try {
      for (size_t i = next++; i < files.size(); i = next++) {
        CopyFile(from, to, files[i].first, files[i].second, monitor);
      }
    } catch (...) {
      next = files.size();
      throw;
    }
  };
  std::vector<std::future<void>> helpers;
  for (int i = 1; i < kFilesAtOnce; ++i) helpers.push_back(std::async(std::launch::async, work));
  work();
  for (std::future<void>& helper : helpers) helper.get();

  std::set<std::string> folders;
  for (const auto& [path, size] : files) folders.insert(path.substr(0, path.find('/')));
  for (const std::string& folder : folders) to.SyncDirectory(folder);
}

[[noreturn]] void RefuseExisting(const Backend& backend) {
  throw InvalidStatementError(Concat("There is a database in ", backend.name(),
                                     " already. A copy needs a place that has none."));
}

}  // namespace

void CopyDatabase(Store& source, const std::string& location, const std::string& storage,
                  Monitor& monitor) {
  std::unique_ptr<Backend> backend = OpenBackend(location);
  if (backend->MayExist() && backend->Connect(false)->HasTable("state")) RefuseExisting(*backend);
  DataRoot root = DataRoot::Make(*backend, storage);

  // The oldest possible pin, since every retained version is copied.
  Presence::Hold pin = source.presence().Pin(Sequence{});
  // The records wait in a temporary catalog, so that neither real one is held while files are
  // copied.
  std::unique_ptr<SqlConnection> records = OpenSqlite("", false);
  records->Begin(true);
  CreateTables(*records);
  source.catalog().Read([&](SqlConnection& sql) { CopyRecords(sql, *records, monitor); });
  records->Commit();

  CopyFiles(source.file_system(), *root.Open(), FilesOf(*records), monitor);
  Catalog copy(*backend, false, [&](SqlConnection& sql) {
    CopyRecords(*records, sql, monitor);
    WriteStorage(sql, root.recorded);
  });
  if (!copy.was_created()) RefuseExisting(*backend);
}

}  // namespace upwell
