#pragma once

#include <optional>
#include <string>
#include <vector>

#include "table/store.h"

namespace upwell {

struct VacuumReport {
  int64_t versions_expired = 0;
  int64_t files_removed = 0;
  int64_t bytes_removed = 0;
  // What kept older data than the retention asks for, in words.
  std::vector<std::string> held_by;
};

// Expires the versions superseded more than `retention` ago, but for `needed_from` and later ones,
// and removes the files that no remaining version needs. The caller must hold no transaction, which
// would count as a reader. Once a table has been dropped for that long, all of it goes.
VacuumReport Vacuum(Store& store, ObjectId table, Duration retention,
                    std::optional<TableVersion> needed_from = {});

// Tables that have files or history and no name: dropped ones, and those whose creation failed.
std::vector<ObjectId> FindNamelessTables(Store& store);

// Whether Vacuum would expire a version, readers aside.
bool HasExpirableVersions(Store& store, const Object& table, Duration retention,
                          std::optional<TableVersion> needed_from);

}  // namespace upwell
