#pragma once

// Moving values between Arrow arrays. Text may be dictionary-encoded wherever an array is taken.

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace upwell {

using ArrayPtr = std::shared_ptr<arrow::Array>;
using TypePtr = std::shared_ptr<arrow::DataType>;
// Equally long arrays, one for each column.
using Batch = std::vector<ArrayPtr>;
using Indices = std::vector<uint32_t>;

std::shared_ptr<arrow::Buffer> Allocate(int64_t bytes);
// The bytes of each value, or 0 if the type has no whole number of them.
int ByteWidth(const arrow::DataType& type);
// The bytes that this slice of its buffers takes.
int64_t ByteSize(const arrow::Array& array);
int64_t ByteSize(const Batch& batch);

ArrayPtr Nulls(const TypePtr& type, int64_t count);
ArrayPtr Int64Array(std::span<const uint64_t> values);
std::span<const uint64_t> Int64Values(const arrow::Array& array);

// The indices of the numbers, in the order that sorts them.
Indices SortedOrder(std::span<const uint64_t> numbers);

// Text or bytes in any of Arrow's layouts, with 64-bit offsets. Any other array stays as it is.
ArrayPtr WithLargeOffsets(const ArrayPtr& array);
ArrayPtr WithoutDictionary(const ArrayPtr& array);
ArrayPtr Take(const ArrayPtr& array, std::span<const uint32_t> indices);
Batch Take(const Batch& batch, std::span<const uint32_t> indices);
// The values at `indices`, each plus `shift`.
struct Pick {
  ArrayPtr values;
  std::span<const uint32_t> indices;
  uint32_t shift = 0;  // It may wrap around.
};
// Each pick's values in turn. There must be at least one.
ArrayPtr Gather(const std::vector<Pick>& picks);
// The result has no dictionary.
ArrayPtr Combine(const std::vector<ArrayPtr>& arrays);
// A copy in which every value but those at `kept` is NULL.
ArrayPtr NullExcept(const ArrayPtr& array, std::span<const uint32_t> kept);

// A copy that holds no byte but its values: none under a NULL, and none from beside a slice.
ArrayPtr Compacted(const ArrayPtr& array);

// values[i] goes to index targets[i].
struct Patch {
  ArrayPtr values;
  Indices targets;
};
// A copy of `base` with the patches applied in order.
ArrayPtr ApplyPatches(const ArrayPtr& base, const std::vector<Patch>& patches);

// Where two equally long arrays are not the same bit for bit.
Indices Differences(const ArrayPtr& a, const ArrayPtr& b);

}  // namespace upwell
