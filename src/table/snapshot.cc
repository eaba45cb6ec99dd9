#include "table/snapshot.h"

#include <arrow/type.h>

#include "storage/file_writer.h"

namespace upwell {
namespace {

constexpr uint32_t kFewRowsOneIn = 8;

uint64_t FixedBytes(const arrow::DataType& type) {
  uint64_t bytes = ByteWidth(type);
  if (type.id() == arrow::Type::STRUCT) {
    for (const auto& member : type.fields()) bytes += FixedBytes(*member->type());
  }
  return bytes;
}

Bounds StoredBounds(const DataFile& file, const StoredColumn& column, const Field& field,
                    Span rows) {
  if (column.type_revision != field.TypeRevision()) return Bounds::Unknown();
  if (rows.size() == file.rows) return column.bounds;
  Bounds bounds;
  for (uint32_t group = rows.begin / file.group_rows; file.GroupBegin(group) < rows.end; ++group) {
    bounds.Widen(column.BoundsOf(group));
  }
  return bounds;
}

}  // namespace

bool Fragment::HasOverlay(FileId id) const {
  return std::ranges::any_of(overlays, [&](const Overlay& held) { return held.file->id == id; });
}

FragmentPtr Fragment::Without(const Bitmap& positions) const {
  auto copy = std::make_shared<Fragment>(*this);
  copy->deleted |= positions;
  return copy;
}

CellStates Fragment::States(FieldId field) const {
  auto found = cells.find(field);
  return found == cells.end() ? CellStates() : found->second;
}

Bitmap Fragment::Pending(FieldId field) const {
  CellStates states = States(field);
  return states.fresh.size() == rows() ? Bitmap() : Live() - states.Settled();
}

std::vector<Span> Fragment::Spans(const Fields& fields, uint64_t wanted) const {
  uint64_t row_bytes = 0;
  for (const Field* field : fields) row_bytes += FixedBytes(*field->type.arrow);
  for (const Overlay& overlay : overlays) {
    auto is_held = [&](const Field* field) { return overlay.file->Find(field->id) != nullptr; };
    if (overlay.file->path.empty() || std::ranges::none_of(fields, is_held)) continue;
    row_bytes = std::max(row_bytes, overlay.file->RowBytes());
  }
  uint32_t step = std::min(base->group_rows, GroupRowsFor(row_bytes));
  if (wanted <= step / kFewRowsOneIn) step = rows();
  std::vector<Span> spans;
  for (uint32_t begin = 0; begin < rows(); begin += step) {
    spans.push_back({begin, std::min(rows(), begin + step)});
  }
  return spans;
}

std::vector<Bitmap> Fragment::InSpans(const Bitmap& positions, const Fields& fields) const {
  std::vector<Bitmap> parts;
  for (Span span : Spans(fields, positions.size())) {
    Bitmap part = positions & Bitmap::Range(span.begin, span.end);
    if (!part.empty()) parts.push_back(std::move(part));
  }
  return parts;
}

Bounds Fragment::BoundsOf(const Field& field, Span span) const {
  Bounds bounds;
  if (field.computation) {
    bounds.has_null = States(field.id).fresh.CountIn(span.begin, span.end) < span.size();
  }
  for (auto overlay = overlays.rbegin(); overlay != overlays.rend(); ++overlay) {
    const StoredColumn* column = overlay->file->Find(field.id);
    uint32_t count = column == nullptr ? 0 : overlay->positions.CountIn(span.begin, span.end);
    if (count == 0) continue;
    uint32_t rank = overlay->positions.CountIn(0, span.begin);
    bounds.Widen(StoredBounds(*overlay->file, *column, field, {rank, rank + count}));
    if (count == span.size()) return bounds;
  }
  if (const StoredColumn* column = base->Find(field.id)) {
    bounds.Widen(StoredBounds(*base, *column, field, span));
  } else if (field.initial_value) {
    const DataFile& initial = **field.initial_value;
    bounds.Widen(StoredBounds(initial, initial.columns.front(), field, {0, 1}));
  } else {
    bounds.has_null = true;
  }
  return bounds;
}

std::map<size_t, Bitmap> ByFragment(const std::vector<Address>& addresses) {
  std::map<size_t, Indices> positions;
  for (Address address : addresses) positions[FragmentOf(address)].push_back(PositionOf(address));
  std::map<size_t, Bitmap> sets;
  for (const auto& [fragment, some] : positions) sets[fragment] = Bitmap::Of(some);
  return sets;
}

bool Snapshot::HasChangedSince(TableVersion earlier, const std::vector<FieldId>& fields) const {
  return rows_version > earlier || std::ranges::any_of(fields, [&](FieldId field) {
           auto changed = field_versions.find(field);
           return changed != field_versions.end() && changed->second > earlier;
         });
}

const Fragment* Snapshot::Find(FileId fragment) const {
  auto found = std::ranges::find(fragments, fragment, &Fragment::id);
  return found == fragments.end() ? nullptr : found->get();
}

uint64_t Snapshot::RowCount() const {
  uint64_t count = 0;
  for (const FragmentPtr& fragment : fragments) count += fragment->LiveCount();
  return count;
}

uint64_t Snapshot::PendingCount(FieldId field) const {
  uint64_t count = 0;
  for (const FragmentPtr& fragment : fragments) count += fragment->Pending(field).size();
  return count;
}

uint64_t Snapshot::FailedCount(FieldId field) const {
  uint64_t count = 0;
  for (const FragmentPtr& fragment : fragments) count += fragment->Failed(field).size();
  return count;
}

std::vector<DataFilePtr> Snapshot::Files() const {
  std::vector<DataFilePtr> files;
  for (const Field& field : schema->fields) {
    if (field.initial_value) files.push_back(*field.initial_value);
  }
  for (const FragmentPtr& fragment : fragments) {
    files.push_back(fragment->base);
    for (const Overlay& overlay : fragment->overlays) files.push_back(overlay.file);
  }
  return files;
}

}  // namespace upwell
