#pragma once

#include <arrow/type_fwd.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/ids.h"
#include "storage/bounds.h"

namespace upwell {

// A run of a file's bytes that is read, and checked, as a whole.
struct Extent {
  uint64_t offset = 0;
  uint64_t bytes = 0;
  uint64_t checksum = 0;
  static auto Members(auto& self) { return std::tie(self.offset, self.bytes, self.checksum); }
};

struct StoredColumn {
  FieldId field{};
  // Which of the field's successive types the values have.
  uint32_t type_revision = 0;
  bool is_dictionary = false;
  // Signed integers with no NULL, each at least the one before.
  bool is_ascending = false;
  uint64_t decoded_bytes = 0;
  Bounds bounds;
  std::vector<Bounds> group_bounds;  // Empty if the file has one group.

  const Bounds& BoundsOf(uint32_t group) const {
    return group_bounds.empty() ? bounds : group_bounds[group];
  }
  static auto Members(auto& self) {
    return std::tie(self.field, self.type_revision, self.is_dictionary, self.is_ascending,
                    self.decoded_bytes, self.bounds, self.group_bounds);
  }
};

// Immutable columns: a Parquet file or, for small data, Arrow IPC bytes kept in the catalog.
struct DataFile {
  static constexpr uint32_t kPagesPerGroup = 32;

  FileId id{};
  std::string path;  // Empty if inlined.
  std::string inlined;
  uint64_t stored_bytes = 0;
  uint64_t decoded_bytes = 0;
  Extent footer;  // It starts with the checksums of all that comes before it.
  uint32_t rows = 0;
  uint32_t group_rows = 0;            // Of each group but the last.
  std::vector<StoredColumn> columns;  // In order of field id.

  // Each small commit makes an inlined file, which is soon folded away. So its decoded form lives
  // and dies with it, where the cache would fill up with dead ones.
  struct Decoded {
    std::once_flag once;
    std::shared_ptr<arrow::RecordBatch> rows;
  };
  std::shared_ptr<Decoded> decoded = std::make_shared<Decoded>();

  uint64_t RowBytes() const { return decoded_bytes / rows; }
  uint32_t GroupCount() const { return (rows + group_rows - 1) / group_rows; }
  uint32_t GroupBegin(uint32_t group) const { return group * group_rows; }
  uint32_t GroupEnd(uint32_t group) const { return std::min(rows, (group + 1) * group_rows); }
  uint32_t PageRows() const { return std::max(group_rows / kPagesPerGroup, 1U); }

  const StoredColumn* Find(FieldId field) const {
    auto column = std::ranges::lower_bound(columns, field, {}, &StoredColumn::field);
    return column != columns.end() && column->field == field ? &*column : nullptr;
  }

  static auto Members(auto& self) {
    return std::tie(self.id, self.path, self.inlined, self.stored_bytes, self.decoded_bytes,
                    self.footer, self.rows, self.group_rows, self.columns);
  }
};

using DataFilePtr = std::shared_ptr<const DataFile>;

}  // namespace upwell
