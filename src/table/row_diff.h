#pragma once

#include <functional>
#include <vector>

#include "table/store.h"

namespace upwell {

// The rows that may differ between two snapshots of a table, in the given fields.
struct RowDiff {
  RowIdSet inserted;
  RowIdSet deleted;
  RowIdSet maybe_updated;
};

RowIdSet LiveRows(const CellReader& reader, const Snapshot& snapshot);

// Costs as much as the change, unless the log between the two has expired, the table was replaced,
// or one of `fields` changed its definition. Then every row that both hold may be updated.
RowDiff DiffRows(Store& store, const Snapshot& before, const Snapshot& after, const Fields& fields);

// Reads `field`, as a later schema defines it, from the rows of an earlier snapshot.
ArrayPtr ReadAsOf(const RowGather& rows, const Snapshot& snapshot, const Field& field,
                  const CellReader::Widener& convert);

}  // namespace upwell
