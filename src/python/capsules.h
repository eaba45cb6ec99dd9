#pragma once

#include <nanobind/nanobind.h>

#include <memory>

namespace arrow {
class RecordBatch;
class RecordBatchReader;
class Schema;
class Table;
}  // namespace arrow

// Arrow's PyCapsule interface, by which data crosses without being copied.
namespace upwell::python {

nanobind::capsule ExportSchema(const arrow::Schema& schema);
// Returns the pair that __arrow_c_array__ does.
nanobind::tuple ExportBatch(const arrow::RecordBatch& batch);

// Both take what __arrow_c_stream__ returned.
std::shared_ptr<arrow::RecordBatchReader> ImportStream(const nanobind::capsule& stream);
std::shared_ptr<arrow::Table> ImportTable(const nanobind::capsule& stream);

}  // namespace upwell::python
