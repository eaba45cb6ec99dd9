#pragma once

// SQLite takes a damaged or missing log for one that a crash cut short, and silently goes back in
// time. So each commit leaves its sequence in the file `locks`. That is never synced, and can only
// lag. Both functions do nothing if `directory` is empty.

#include <filesystem>
#include <functional>

#include "base/ids.h"

namespace upwell {

void MarkCommitted(const std::filesystem::path& directory, Sequence sequence) noexcept;
// Throws if the catalog's newest sequence is below the mark.
void RequireNoLostCommits(const std::filesystem::path& directory,
                          const std::function<Sequence()>& read_newest);

}  // namespace upwell
