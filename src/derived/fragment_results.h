#pragma once

#include <map>
#include <vector>

#include "derived/evaluator.h"

namespace upwell {

// The outcome for some positions of one fragment.
struct BatchResults {
  Bitmap positions;
  Bitmap evaluated;  // Those that `values` belong to.
  Batch values;      // For each output.
  std::map<FieldId, Bitmap> unchanged;
  Failures failures;  // By position.
  int64_t evaluations_failed = 0;
};

// What a refresh has computed for one fragment, and has yet to publish.
class FragmentResults {
 public:
  explicit FragmentResults(FragmentPtr of) : fragment(std::move(of)) {}

  // In any order.
  void Add(BatchResults batch);
  int64_t unwritten_bytes() const { return unwritten_bytes_; }
  // Turns the values into an overlay, once they are all in.
  void Write(const Transaction& transaction, ObjectId table, const Fields& outputs);

  FragmentPtr fragment;
  Bitmap finished;
  std::map<FieldId, Bitmap> unchanged;
  Failures failures;
  std::optional<Overlay> overlay;
  // Holds the overlay's file until some transaction publishes it.
  std::unique_ptr<FileWriter> writer;

 private:
  Bitmap unwritten_positions_;
  std::map<uint32_t, Batch> unwritten_;  // By first position.
  int64_t unwritten_bytes_ = 0;
};

}  // namespace upwell
