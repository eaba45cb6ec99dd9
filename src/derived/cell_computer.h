#pragma once

#include <memory>
#include <optional>

#include "derived/evaluator.h"
#include "derived/fragment_results.h"

namespace upwell {

// The columns that computing this one reads or writes.
Fields InvolvedFields(const Schema& schema, const Field& field);

// Computes a column and its siblings, a batch at a time, from inputs that it reads. Thread-safe.
class CellComputer {
 public:
  CellComputer(Evaluator& evaluator, SchemaPtr schema, FieldId field);

  uint32_t BatchRows() const { return function_->BatchRows(); }
  BatchResults Compute(const CellReader& reader, const Fragment& fragment, const Bitmap& positions,
                       std::optional<Duration> row_timeout, Monitor& monitor) const;

 private:
  SchemaPtr schema_;
  const Field& field_;
  Fields outputs_;
  std::unique_ptr<CellFunction> function_;
};

}  // namespace upwell
