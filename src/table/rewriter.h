#pragma once

#include "storage/digest.h"
#include "table/transaction.h"

namespace upwell {

// Gives a view all new contents, in the order in which they come.
class Rewriter {
 public:
  // If `keeps_ids`, the columns are as they were, and a row that stays is recorded as no change.
  Rewriter(Transaction& transaction, ObjectId table, Operation operation, const SchemaPtr& schema,
           bool keeps_ids);

  void Add(Batch rows);
  void Finish();

 private:
  Draft& draft_;
  SnapshotPtr table_;
  SchemaPtr schema_;
  bool keeps_ids_;
  uint64_t seed_ = RandomNumber();
  DigestIndex old_rows_;
  FragmentWriter writer_;
  const CellReader& reader_;
};

}  // namespace upwell
