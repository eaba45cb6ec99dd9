#include "table/data_root.h"

#include <array>

#include "base/text.h"

namespace upwell {
namespace {

constexpr const char* kMarker = "upwell.txt";
constexpr std::string_view kMarkerText = "The data files of one Upwell database.\n";

DataRoot BesideCatalog(const Backend& backend) {
  if (backend.directory().empty()) {
    throw InvalidStatementError(
        Concat("There is no Upwell database in ", backend.name(),
               ". To create one, give its storage too, as --storage or the storage argument of the "
               "call: an s3:// URI, or a directory that all its hosts share."));
  }
  return {{.path = backend.directory() / "data"}};
}

}  // namespace

DataRoot DataRoot::Make(const Backend& backend, const std::string& storage) {
  if (storage.empty()) return BesideCatalog(backend);
  StorageUri uri = StorageUri::Parse(storage).Child(Concat("upwell-", std::hex, RandomNumber()));
  std::shared_ptr<FileSystem> files = OpenStorage(uri);
  std::unique_ptr<WritableFile> marker = files->Create(kMarker);
  marker->Write({reinterpret_cast<const uint8_t*>(kMarkerText.data()), kMarkerText.size()});
  marker->Finish();
  marker->Sync();
  files->SyncDirectory("");
  return {uri, uri.ToString()};
}

DataRoot DataRoot::Find(const Backend& backend, const std::string& recorded,
                        const std::string& storage) {
  DataRoot root =
      recorded.empty() ? BesideCatalog(backend) : DataRoot{StorageUri::Parse(recorded), recorded};
  if (storage.empty()) return root;
  StorageUri given = StorageUri::Parse(storage);
  std::string kept_in = recorded.empty() ? root.uri.Name() : root.uri.Parent().Name();
  if (given.Name() != kept_in) {
    throw InvalidStatementError(Concat("The storage of ", backend.name(), " is ", kept_in,
                                       ", and not ", given.Name(),
                                       ". Leave it out, or move the database with `upwell copy`."));
  }
  root.uri.keys = given.keys;
  for (const auto& [name, value] : given.parameters) root.uri.parameters[name] = value;
  return root;
}

std::shared_ptr<FileSystem> DataRoot::Open() const {
  std::shared_ptr<FileSystem> files = OpenStorage(uri);
  // A host with a missing mount or another endpoint would commit files that nobody else can read.
  std::array<uint8_t, 1> first_byte{};
  try {
    if (!recorded.empty()) files->Read(kMarker, 0, first_byte);
  } catch (const StorageError& error) {
    throw StorageError(
        Concat("This host cannot read the database's storage, which must stay where it was made. ",
               error.what()));
  }
  return files;
}

}  // namespace upwell
