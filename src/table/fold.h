#pragma once

#include <functional>
#include <vector>

#include "table/draft.h"
#include "table/table_writer.h"

namespace upwell {

enum class FoldScope {
  kUncommitted,  // Only what the draft itself added, which leaves it fit to rebase.
  kEverything,   // For a sealed draft.
};

// The sets of a fragment's overlays that are due to be merged, among those that `may_merge`.
std::vector<std::vector<Overlay>> FullTiers(const Fragment& fragment, const Schema& schema,
                                            const std::function<bool(const Overlay&)>& may_merge);
// The fields of the overlay that the table still has.
std::vector<FieldId> LiveFields(const Overlay& overlay, const Schema& schema);

// Merges small overlays and small fragments in tiers as they pile up, so that reading does not slow
// down with the number of commits. It looks only where the draft made changes, and leaves large
// files to OPTIMIZE.
void Fold(Draft& draft, const TableFiles& files, FoldScope scope);

}  // namespace upwell
