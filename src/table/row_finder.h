#pragma once

#include <vector>

#include "storage/digest.h"
#include "storage/value_filter.h"
#include "table/cell_reader.h"

namespace upwell {

// Finds rows by their values, reading in full only the one or two columns that best tell them
// apart.
class RowFinder {
 public:
  RowFinder(const CellReader& reader, SnapshotPtr table, Fields fields);

  // Each row stands for one row of the table, so duplicates count.
  void Seek(const Batch& rows);
  std::vector<Address> Find();
  // After Find(), how many rows the table does not have.
  uint64_t missing() const { return sought_.size(); }

 private:
  struct Probe {
    size_t column;
    std::vector<ArrayPtr> sought;
  };

  void Search(const std::vector<ValueFilter>& filters, bool by_bisection);
  Indices Candidates(const std::vector<ValueFilter>& filters, const Fragment& fragment, Span span,
                     bool by_bisection) const;
  void Check(size_t fragment, const Bitmap& positions);

  const CellReader& reader_;
  SnapshotPtr table_;
  Fields fields_;
  uint64_t seed_ = RandomNumber();
  std::vector<Probe> probes_;
  DigestIndex sought_;
  std::vector<Address> found_;
};

}  // namespace upwell
