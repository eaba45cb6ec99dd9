#pragma once

#include <map>

#include "storage/row_id_set.h"

namespace upwell {

// Which cells one or more commits changed, by row id. Moving rows between files is no change.
struct Change {
  // Every row was replaced, and the sets below say nothing.
  bool replaced = false;
  RowIdSet inserted;
  RowIdSet deleted;
  // Rows that a statement assigned to, even if it left their values as they were.
  RowIdSet assigned;
  // Cells whose value or state may differ. Exact for a column that a computed column reads.
  std::map<FieldId, RowIdSet> updated;

  bool empty() const {
    return !replaced && inserted.empty() && deleted.empty() && assigned.empty() && updated.empty();
  }
  RowIdSet Updated(FieldId field) const;
  void Add(const Change& later);

  void Encode(Encoder& out) const;
  static Change Decode(Decoder& in);
};

}  // namespace upwell
