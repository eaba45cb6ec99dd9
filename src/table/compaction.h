#pragma once

#include <vector>

#include "base/monitor.h"
#include "table/transaction.h"

namespace upwell {

enum class CompactionGoal {
  kWorthwhile,  // Only where reads or space would gain much.
  kTidy,        // Wherever there are deleted rows, overlays or small neighbours.
  kErase,       // Also wherever a file could hold a value that no query can see.
};

// Runs of neighbouring fragments, each to be written again as one stream of rows.
using CompactionPlan = std::vector<std::vector<FragmentPtr>>;

CompactionPlan PlanCompaction(const Snapshot& table, CompactionGoal goal);
// Keeps row ids and freshness. Returns the number of rows written.
int64_t Compact(Transaction& transaction, ObjectId table, const CompactionPlan& plan,
                Monitor& monitor);
// Puts `rewritten` in the place of `run`, whose live rows it must hold.
void SwapFragments(Draft& draft, const std::vector<FragmentPtr>& run,
                   const std::vector<FragmentPtr>& rewritten);

}  // namespace upwell
