#pragma once

// The stored form of a commit: how one snapshot's files and bitmaps differ from the last one's.

#include <string>
#include <string_view>

#include "table/snapshot.h"

namespace upwell {

// With no `before`, the delta stands alone. A checkpoint is such a delta.
std::string EncodeDelta(const Snapshot* before, const Snapshot& after);
void ApplyDelta(std::string_view delta_bytes, Snapshot& snapshot);
// The files that the delta brings into its table.
std::vector<DataFilePtr> FilesIn(std::string_view delta_bytes);

}  // namespace upwell
