#pragma once

#include <arrow/buffer_builder.h>

#include <vector>

#include "sql/duckdb.h"
#include "storage/arrays.h"
#include "storage/buffer_pool.h"

namespace upwell::sql {

// Collects DuckDB's vectors into one array of the type's stored form.
class ColumnBuilder {
 public:
  explicit ColumnBuilder(const dd::LogicalType& type);

  // Appends the first `count` rows, or those that `rows` lists.
  void Append(const dd::Vector& vector, dd::idx_t count, const dd::sel_t* rows = nullptr);
  int64_t bytes() const;
  // Leaves the builder empty.
  ArrayPtr Finish();

 private:
  struct Source;
  void AppendValidity(const Source& source);
  void AppendFixed(const Source& source, size_t width);
  void AppendText(const Source& source);
  void AppendPackedArrays(const dd::Vector& vector, const Source& source);
  void AppendElements(const dd::Vector& vector, const Source& source);
  void StartOffsets();

  dd::LogicalType type_;
  TypePtr storage_;
  int64_t length_ = 0;
  int64_t last_value_bytes_ = 0;
  arrow::TypedBufferBuilder<bool> validity_{BufferPool()};  // Filled only as far as the last NULL.
  arrow::TypedBufferBuilder<bool> flags_{BufferPool()};
  arrow::TypedBufferBuilder<int64_t> offsets_{BufferPool()};
  arrow::BufferBuilder values_{BufferPool()};
  std::vector<ColumnBuilder> children_;
};

class BatchBuilder {
 public:
  // Keeps the `kept` columns of chunks that have these types, or all of them.
  BatchBuilder(const Types& types, std::vector<dd::idx_t> kept);
  explicit BatchBuilder(const Types& types);

  void Append(const dd::DataChunk& chunk);
  int64_t rows() const { return rows_; }
  // Whether it holds enough to be worth handing on.
  bool IsFull() const;
  Batch Finish();

 private:
  std::vector<dd::idx_t> kept_;
  std::vector<ColumnBuilder> columns_;
  int64_t rows_ = 0;
};

}  // namespace upwell::sql
