#pragma once

#include "table/draft.h"
#include "table/table_writer.h"

namespace upwell {

// The same work, re-addressed by row id to a newer head. It serves a write that finds a refresh or
// a compaction, a refresh that finds writes, and a compaction that finds either. `theirs` is what
// changed from the draft's base to the head. The caller has ruled out conflicts between writers.
Draft Rebase(const Draft& ours, const SnapshotPtr& head, const Change& theirs,
             const TableFiles& files);

}  // namespace upwell
