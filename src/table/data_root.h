#pragma once

// Where a database keeps its data files: in `data` beside an embedded catalog, or else in a folder
// of its own under the storage that it was given. No other database has that folder, so VACUUM may
// remove whatever it does not know there.

#include <string>

#include "catalog/backend.h"
#include "storage/storage_uri.h"

namespace upwell {

struct DataRoot {
  // For a new database. Fails unless the storage can be written.
  static DataRoot Make(const Backend& backend, const std::string& storage);
  // `storage` may be empty. If not, it must be the recorded place, and says how to reach it.
  static DataRoot Find(const Backend& backend, const std::string& recorded,
                       const std::string& storage);

  // Fails unless this process sees the files that the others do.
  std::shared_ptr<FileSystem> Open() const;

  StorageUri uri;
  std::string recorded;  // What the catalog keeps. Empty for `data`.
};

}  // namespace upwell
