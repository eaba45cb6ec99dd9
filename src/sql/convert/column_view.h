#pragma once

#include "sql/duckdb.h"
#include "storage/arrays.h"

namespace upwell::sql {

// Shows a stored array to DuckDB, a vector at a time. Numbers and the bytes of text are not copied,
// and a dictionary stays one.
class ColumnView {
 public:
  explicit ColumnView(ArrayPtr array) : array_(std::move(array)) {}

  // `vector` must be flat, and have room for `count` values.
  void Show(int64_t offset, dd::idx_t count, dd::Vector& vector);

 private:
  ArrayPtr array_;
  dd::buffer_ptr<dd::DictionaryEntry> dictionary_;
};

// Calls `visit` with each successive chunk of the batch and the index of its first row.
void ForEachChunk(const Batch& batch, int64_t rows, const Types& types,
                  const std::function<void(dd::DataChunk&, int64_t)>& visit);

}  // namespace upwell::sql
