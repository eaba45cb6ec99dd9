#pragma once

#include <string>
#include <vector>

#include "table/store.h"

namespace upwell {

// Checks the catalog, every file of every retained version, and the invariants of each table's
// newest version. Returns one message for each fault.
std::vector<std::string> Verify(Store& store);

}  // namespace upwell
