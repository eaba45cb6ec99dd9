#pragma once

#include <string>

#include "base/monitor.h"
#include "table/store.h"

namespace upwell {

// Makes a new database that holds all that `source` holds now, history and jobs included. Its
// catalog is written last, in one transaction, so it is whole or absent.
void CopyDatabase(Store& source, const std::string& location, const std::string& storage,
                  Monitor& monitor);

}  // namespace upwell
