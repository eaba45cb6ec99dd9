#pragma once

#include <arrow/record_batch.h>

#include <memory>
#include <vector>

namespace upwell::sql {

// The schema in which a source is given to DuckDB.
std::shared_ptr<arrow::Schema> ReadableSchema(const arrow::Schema& given);

// Some columns of a stream in that schema, in slices small enough to share between threads.
std::shared_ptr<arrow::RecordBatchReader> ReadSlices(
    std::shared_ptr<arrow::RecordBatchReader> input, std::vector<int> columns);

}  // namespace upwell::sql
