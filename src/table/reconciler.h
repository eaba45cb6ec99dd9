#pragma once

#include <vector>

#include "storage/digest.h"
#include "table/transaction.h"

namespace upwell {

// Exchanges some rows of a view for others, and records only the cells that really differ.
class Reconciler {
 public:
  // A new row takes the place of a retired one that has the same values in `identity`.
  Reconciler(Transaction& transaction, ObjectId table, Fields identity);

  // The rows go, unless others take their places. Call it before the rest.
  void Retire(const std::vector<Address>& addresses);
  // Goes on with another identity, for the places that are left.
  void IdentifyBy(Fields identity);
  // `fields` must include the identity. Returns the rows for which there was no place.
  Indices Update(const Fields& fields, const Batch& rows);
  // Whole rows, for the end of the table.
  void Append(Batch rows);
  // Whole rows in the order of `key`, a column of bytes by which the table is sorted.
  void InsertInOrder(const Field& key, Batch rows);
  void Finish();
  // After Finish().
  void KeepFirst(uint64_t count);

 private:
  void Patch(const Fragment& fragment, const Bitmap& positions, const Fields& fields,
             const Batch& values);
  RowBatch Numbered(Batch rows);

  const CellReader& reader_;
  TableFiles files_;
  SnapshotPtr table_;
  Draft& draft_;
  Fields identity_;
  uint64_t seed_ = RandomNumber();
  DigestIndex retired_;
  FragmentWriter appended_;
};

}  // namespace upwell
