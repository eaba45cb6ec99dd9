#pragma once

#include "table/draft.h"
#include "table/table_writer.h"

namespace upwell {

enum class FoldScope {
  kUncommitted,  // Only what the draft itself added, which leaves it fit to rebase.
  kEverything,   // For a sealed draft.
};

// Merges small overlays and small fragments in tiers as they pile up, so that reading does not slow
// down with the number of commits. It looks only where the draft made changes, and leaves large
// files to OPTIMIZE.
void Fold(Draft& draft, const TableFiles& files, FoldScope scope);

}  // namespace upwell
