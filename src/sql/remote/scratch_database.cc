#include "sql/remote/scratch_database.h"

#include <cstdlib>
#include <system_error>

#include "sql/errors.h"
#include "sql/session.h"
#include "sql/statements/objects.h"
#include "storage/storage_uri.h"

namespace upwell::sql {
namespace {

std::filesystem::path MakeTemporaryDirectory() {
  std::string path = std::filesystem::temp_directory_path() / "upwell-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) {
    throw StorageError(Concat("Could not create the directory ", path, ": ",
                              std::generic_category().message(errno), "."));
  }
  return path;
}

}  // namespace

ScratchDatabase::ScratchDatabase(const std::string& storage, Options options) {
  options.scheduler = false;
  // A node has many workers, and each reads through its inputs once.
  options.settings = {{"threads", "1"}, {"cache_bytes", "128MiB"}};
  options.file_system = OpenStorage(StorageUri::Parse(storage));
  directory_ = MakeTemporaryDirectory();
  try {
    engine_ = FromDuckDb([&] { return std::make_shared<Engine>(directory_, options); });
  } catch (const Error&) {
    RemoveDirectory();
    throw;
  }
}

ScratchDatabase::~ScratchDatabase() {
  engine_->Close();
  RemoveDirectory();
}

void ScratchDatabase::MakeCollectionsFor(const Computation& computation) const {
  std::vector<ObjectName> names = {computation.context.collection};
  for (const ObjectPtr& pinned : computation.pinned) names.push_back(pinned->name);
  std::shared_ptr<Session> session = engine_->Connect();
  for (const ObjectName& name : names) {
    session->Statement([&] {
      CreateWorkspace(session->client(), name.workspace, /*if_absent=*/true);
      CreateCollection(session->client(), {name.workspace, name.collection}, /*if_absent=*/true);
      return session->NoRows();
    });
  }
}

void ScratchDatabase::RemoveDirectory() const {
  std::error_code ignored;
  std::filesystem::remove_all(directory_, ignored);
}

}  // namespace upwell::sql
