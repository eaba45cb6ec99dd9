#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "catalog/commit_log.h"
#include "storage/bitmap.h"
#include "table/schema.h"

namespace upwell {

// Rows that no commit has numbered yet have ids from here up.
inline constexpr RowId kFirstProvisionalRowId = RowId{1} << 62U;

// New values of some fields at some positions of a fragment. Row i of the file belongs to the i-th
// smallest position.
struct Overlay {
  Bitmap positions;
  DataFilePtr file;
  static auto Members(auto& self) { return std::tie(self.positions, self.file); }
};

// Of one computed column in one fragment. A position in neither set is pending.
struct CellStates {
  Bitmap fresh;
  Bitmap failed;

  Bitmap Settled() const { return fresh | failed; }
  bool empty() const { return fresh.empty() && failed.empty(); }
  static auto Members(auto& self) { return std::tie(self.fresh, self.failed); }
};

// The positions [begin, end).
struct Span {
  uint32_t begin = 0;
  uint32_t end = 0;
  uint32_t size() const { return end - begin; }
};

struct Fragment {
  DataFilePtr base;
  // Set if the ids are one ascending range. Otherwise the base file holds them.
  std::optional<RowId> first_row_id;
  Bitmap deleted;
  std::vector<Overlay> overlays;  // Oldest first.
  std::map<FieldId, CellStates> cells;

  FileId id() const { return base->id; }
  uint32_t rows() const { return base->rows; }
  uint64_t LiveCount() const { return rows() - deleted.size(); }
  Bitmap Live() const { return Bitmap::Range(0, rows()) - deleted; }
  bool IsProvisional() const { return first_row_id >= kFirstProvisionalRowId; }
  bool HasOverlay(FileId id) const;
  // A copy in which those positions are deleted too.
  std::shared_ptr<const Fragment> Without(const Bitmap& positions) const;

  CellStates States(FieldId field) const;
  Bitmap Pending(FieldId field) const;
  Bitmap Failed(FieldId field) const { return States(field).failed - deleted; }

  // Divides the rows into spans that lie within one group and hold a modest amount of `fields`. If
  // only a few rows are `wanted` of them, one span holds them all.
  std::vector<Span> Spans(const Fields& fields, uint64_t wanted = UINT64_MAX) const;
  // The positions, divided by those spans.
  std::vector<Bitmap> InSpans(const Bitmap& positions, const Fields& fields) const;
  Bounds BoundsOf(const Field& field, Span span) const;
  Bounds BoundsOf(const Field& field) const { return BoundsOf(field, {0, rows()}); }

  static auto Members(auto& self) {
    return std::tie(self.base, self.first_row_id, self.deleted, self.overlays, self.cells);
  }
};

using FragmentPtr = std::shared_ptr<const Fragment>;

// What a materialized view's rows were computed from.
struct ViewSources {
  int64_t definition_id = 0;
  std::map<ObjectId, TableVersion> versions;
  // Stands for what its bookkeeping holds. Zero if it keeps none.
  uint64_t layout = 0;
  bool operator==(const ViewSources&) const = default;
  static auto Members(auto& self) {
    return std::tie(self.definition_id, self.versions, self.layout);
  }
};

struct SnapshotHeader {
  TableVersion version{};
  // The last version that added or removed a row, the last that a user's statement made, and the
  // last that changed the schema.
  TableVersion rows_version{};
  TableVersion writer_version{};
  TableVersion schema_version{};
  RowId next_row_id = 0;
  ViewSources sources;

  static auto Members(auto& self) {
    return std::tie(self.version, self.rows_version, self.writer_version, self.schema_version,
                    self.next_row_id, self.sources);
  }
};

// One version of a table. Immutable once shared.
struct Snapshot : SnapshotHeader {
  ObjectId table{};
  Sequence sequence{};
  SchemaPtr schema;
  std::vector<FragmentPtr> fragments;
  // The last version that changed a cell of each field.
  std::map<FieldId, TableVersion> field_versions;
  // The size of the last checkpoint, and what replaying the commits since then costs in that unit.
  uint64_t checkpoint_bytes = 0;
  uint64_t replay_bytes = 0;

  LogPosition position() const { return {version, sequence}; }
  // Whether a query of these fields could give another answer than it did at that version.
  bool HasChangedSince(TableVersion earlier, const std::vector<FieldId>& fields) const;
  const Fragment* Find(FileId fragment) const;
  uint64_t RowCount() const;
  uint64_t PendingCount(FieldId field) const;
  uint64_t FailedCount(FieldId field) const;
  std::vector<DataFilePtr> Files() const;
};

using SnapshotPtr = std::shared_ptr<const Snapshot>;

// Where a row lies in one snapshot: its fragment's index, and its position there.
using Address = uint64_t;

inline Address AddressOf(size_t fragment, uint32_t position) { return fragment << 32U | position; }
inline size_t FragmentOf(Address address) { return address >> 32U; }
inline uint32_t PositionOf(Address address) { return static_cast<uint32_t>(address); }
std::map<size_t, Bitmap> ByFragment(const std::vector<Address>& addresses);

}  // namespace upwell
