#include "table/cell_reader.h"

#include <arrow/array.h>

#include <numeric>
#include <utility>

namespace upwell {
namespace {

// An overlay's part in one span.
struct Layer {
  const Overlay* overlay;
  Span stored_rows;
};

// Newest first, down to the first that covers the whole span.
std::vector<Layer> FindLayers(const Fragment& fragment, FieldId field, Span span) {
  std::vector<Layer> layers;
  for (auto overlay = fragment.overlays.rbegin(); overlay != fragment.overlays.rend(); ++overlay) {
    if (overlay->file->Find(field) == nullptr) continue;
    uint32_t count = overlay->positions.CountIn(span.begin, span.end);
    if (count == 0) continue;
    uint32_t rank = overlay->positions.CountIn(0, span.begin);
    layers.push_back({&*overlay, {rank, rank + count}});
    if (count == span.size()) break;
  }
  return layers;
}

// Calls `visit` for each offset into the span whose position is in the set, with its index among
// the offsets and among the set's members in the span.
template <typename Visit>
void ForEachShared(const Indices& offsets, const Bitmap& set, Span span, const Visit& visit) {
  // A lookup costs about as much as listing this many members.
  constexpr uint64_t kLookupCost = 64;
  if (offsets.size() * kLookupCost < set.CountIn(span.begin, span.end)) {
    uint32_t counted_until = span.begin;
    uint32_t rank = 0;
    for (uint32_t i = 0; i < offsets.size(); ++i) {
      uint32_t position = span.begin + offsets[i];
      if (!set.Contains(position)) continue;
      rank += set.CountIn(std::exchange(counted_until, position), position);
      visit(i, rank);
    }
    return;
  }
  Indices members = set.OffsetsIn(span.begin, span.end);
  for (uint32_t i = 0, j = 0; i < offsets.size() && j < members.size();) {
    uint32_t x = offsets[i];
    uint32_t y = members[j];
    if (x == y) visit(i, j);
    i += static_cast<uint32_t>(x <= y);
    j += static_cast<uint32_t>(y <= x);
  }
}

// Calls `visit` for each span that holds some of the positions, with their offsets unless it is
// all of them.
template <typename Visit>
void ForEachSpan(const Fragment& fragment, const Fields& fields, const Bitmap& positions,
                 const Visit& visit) {
  for (Span span : fragment.Spans(fields, positions.size())) {
    uint64_t count = positions.CountIn(span.begin, span.end);
    if (count == span.size()) {
      visit(span, nullptr);
    } else if (count > 0) {
      Indices offsets = positions.OffsetsIn(span.begin, span.end);
      visit(span, &offsets);
    }
  }
}

}  // namespace

ArrayPtr CellReader::Read(const Fragment& fragment, const Field& field, Span span,
                          const Indices* offsets) const {
  if (!field.computation) return ReadPatched(fragment, field, span, offsets);
  Bitmap fresh = fragment.States(field.id).fresh;
  if (fresh.CountIn(span.begin, span.end) == span.size()) {
    return ReadPatched(fragment, field, span, offsets);
  }
  Indices kept;
  if (offsets == nullptr) {
    kept = fresh.OffsetsIn(span.begin, span.end);
  } else {
    ForEachShared(*offsets, fresh, span, [&](uint32_t i, uint32_t /*j*/) { kept.push_back(i); });
  }
  size_t count = offsets == nullptr ? span.size() : offsets->size();
  if (kept.empty()) return Nulls(field.type.arrow, static_cast<int64_t>(count));
  ArrayPtr values = ReadPatched(fragment, field, span, offsets);
  return kept.size() == count ? values : NullExcept(values, kept);
}

ArrayPtr CellReader::Read(const Fragment& fragment, const Field& field,
                          const Bitmap& positions) const {
  if (IsRemote()) Prefetch(fragment, {&field}, positions);
  std::vector<ArrayPtr> parts;
  ForEachSpan(fragment, {&field}, positions, [&](Span span, const Indices* offsets) {
    parts.push_back(Read(fragment, field, span, offsets));
  });
  return parts.empty() ? Nulls(field.type.arrow, 0) : Combine(parts);
}

Batch CellReader::Read(const Fragment& fragment, const Fields& fields,
                       const Bitmap& positions) const {
  Prefetch(fragment, fields, positions);
  Batch columns;
  columns.reserve(fields.size());
  for (const Field* field : fields) columns.push_back(Read(fragment, *field, positions));
  return columns;
}

ArrayPtr CellReader::ReadPatched(const Fragment& fragment, const Field& field, Span span,
                                 const Indices* offsets) const {
  std::vector<Layer> layers = FindLayers(fragment, field.id, span);
  std::optional<Layer> floor;
  if (!layers.empty() && layers.back().stored_rows.size() == span.size()) {
    floor = layers.back();
    layers.pop_back();
  }

  std::vector<Patch> patches;
  std::vector<bool> is_patched(offsets == nullptr || layers.empty() ? 0 : offsets->size());
  size_t patched_count = 0;
  for (const Layer& layer : layers) {
    const Bitmap& held = layer.overlay->positions;
    if (offsets == nullptr) {
      patches.push_back({ReadStored(*layer.overlay->file, field, layer.stored_rows, nullptr),
                         held.OffsetsIn(span.begin, span.end)});
      continue;
    }
    Indices targets;
    Indices sources;
    ForEachShared(*offsets, held, span, [&](uint32_t target, uint32_t source) {
      if (is_patched[target]) return;
      is_patched[target] = true;
      targets.push_back(target);
      sources.push_back(source);
    });
    if (targets.empty()) continue;
    patched_count += targets.size();
    patches.push_back(
        {ReadStored(*layer.overlay->file, field, layer.stored_rows, &sources), targets});
  }
  std::ranges::reverse(patches);

  ArrayPtr values;
  if (offsets != nullptr && patched_count == offsets->size()) {
    if (patches.size() == 1) return patches.front().values;
    values = Nulls(field.type.arrow, static_cast<int64_t>(patched_count));
  } else if (floor) {
    values = ReadStored(*floor->overlay->file, field, floor->stored_rows, offsets);
  } else {
    values = ReadBase(fragment, field, span, offsets);
  }
  return ApplyPatches(values, patches);
}

ArrayPtr CellReader::ReadBase(const Fragment& fragment, const Field& field, Span span,
                              const Indices* offsets) const {
  if (fragment.base->Find(field.id) != nullptr) {
    return ReadStored(*fragment.base, field, span, offsets);
  }
  size_t count = offsets == nullptr ? span.size() : offsets->size();
  if (!field.initial_value) return Nulls(field.type.arrow, static_cast<int64_t>(count));
  Indices first_row(count, 0);
  return ReadStored(**field.initial_value, field, {0, 1}, &first_row);
}

ArrayPtr CellReader::ReadStored(const DataFile& file, const Field& field, Span rows,
                                const Indices* offsets) const {
  const StoredColumn& column = *file.Find(field.id);
  // What an earlier definition computed may have any type, and no cell shows it.
  if (field.computation && column.type_revision != field.TypeRevision()) {
    size_t count = offsets == nullptr ? rows.size() : offsets->size();
    return Nulls(field.type.arrow, static_cast<int64_t>(count));
  }
  ArrayPtr values = offsets == nullptr ? files_.ReadRange(file, column, rows.begin, rows.end)
                                       : files_.ReadRows(file, column, rows.begin, *offsets);
  if (column.type_revision == field.TypeRevision()) return values;
  return widen_(values, field.earlier_types.at(column.type_revision), field.sql_type);
}

std::vector<RowId> CellReader::ReadIds(const Fragment& fragment, Span span,
                                       const Indices* offsets) const {
  if (!fragment.first_row_id) {
    const DataFile& base = *fragment.base;
    const StoredColumn& column = *base.Find(kRowIdField);
    ArrayPtr stored = offsets == nullptr ? files_.ReadRange(base, column, span.begin, span.end)
                                         : files_.ReadRows(base, column, span.begin, *offsets);
    return {Int64Values(*stored).begin(), Int64Values(*stored).end()};
  }
  RowId first = *fragment.first_row_id + span.begin;
  std::vector<RowId> ids(offsets == nullptr ? span.size() : offsets->size());
  if (offsets == nullptr) {
    std::iota(ids.begin(), ids.end(), first);
  } else {
    std::ranges::transform(*offsets, ids.begin(), [&](uint32_t offset) { return first + offset; });
  }
  return ids;
}

std::vector<RowId> CellReader::ReadIds(const Fragment& fragment, const Bitmap& positions) const {
  std::vector<RowId> ids;
  ForEachSpan(fragment, {}, positions, [&](Span span, const Indices* offsets) {
    std::ranges::copy(ReadIds(fragment, span, offsets), std::back_inserter(ids));
  });
  return ids;
}

RowIdSet CellReader::IdsOf(const Fragment& fragment, const Bitmap& positions) const {
  if (fragment.first_row_id) return RowIdSet::FromPositions(*fragment.first_row_id, positions);
  return RowIdSet::Of(ReadIds(fragment, positions));
}

Bitmap CellReader::PositionsOf(const Fragment& fragment, const RowIdSet& ids) const {
  if (fragment.first_row_id) {
    return ids.ToPositions(*fragment.first_row_id, fragment.rows()) - fragment.deleted;
  }
  const DataFile& base = *fragment.base;
  const StoredColumn* permutation = base.Find(kSortedPositionField);
  const StoredColumn& sorted = *base.Find(permutation != nullptr ? kSortedIdField : kRowIdField);
  Indices positions;
  for (uint32_t group = 0; group < base.GroupCount(); ++group) {
    const Bounds& bounds = sorted.BoundsOf(group);
    std::vector<RowId> wanted =
        ids.ValuesBetween(std::get<int64_t>(bounds.min), std::get<int64_t>(bounds.max));
    if (wanted.empty()) continue;
    ArrayPtr id_array = files_.ReadGroup(base, sorted, group);
    ArrayPtr places =
        permutation != nullptr ? files_.ReadGroup(base, *permutation, group) : nullptr;
    std::span<const RowId> held = Int64Values(*id_array);
    auto next = held.begin();
    for (RowId id : wanted) {
      if (*next < id) next = next[1] >= id ? next + 1 : std::lower_bound(next, held.end(), id);
      if (*next != id) continue;
      size_t index = next - held.begin();
      positions.push_back(places ? Int64Values(*places)[index] : base.GroupBegin(group) + index);
    }
  }
  return Bitmap::Of(positions) - fragment.deleted;
}

std::optional<Bitmap> CellReader::LookUp(const Fragment& fragment, const Field& field,
                                         const ValueFilter& sought) const {
  auto look_up = [&](const DataFile& file) -> std::optional<Indices> {
    const StoredColumn* column = file.Find(field.id);
    if (column == nullptr) return field.initial_value ? std::nullopt : std::optional(Indices());
    if (column->type_revision != field.TypeRevision()) return std::nullopt;
    return files_.LookUp(file, *column, sought);
  };
  Bitmap found;
  bool is_base_hidden = false;
  for (const Layer& layer : FindLayers(fragment, field.id, {0, fragment.rows()})) {
    const Bitmap& positions = layer.overlay->positions;
    is_base_hidden = positions.size() == fragment.rows();
    std::optional<Indices> rows = look_up(*layer.overlay->file);
    found |= rows ? positions.Select(*rows) : positions;
  }
  if (!is_base_hidden) {
    std::optional<Indices> rows = look_up(*fragment.base);
    if (!rows) return std::nullopt;
    found |= Bitmap::Of(*rows);
  }
  if (found.size() > fragment.rows() / 8) return std::nullopt;
  return found - fragment.deleted;
}

std::vector<FragmentRows> CellReader::Locate(const Snapshot& snapshot, const RowIdSet& ids) const {
  std::vector<FragmentRows> found;
  if (ids.empty()) return found;
  for (const FragmentPtr& fragment : snapshot.fragments) {
    Bitmap positions = PositionsOf(*fragment, ids);
    if (!positions.empty()) found.push_back({fragment, std::move(positions)});
  }
  return found;
}

std::map<FieldId, RowIdSet> CellReader::FailedRows(const Snapshot& snapshot) const {
  std::map<FieldId, RowIdSet> failed;
  for (const FragmentPtr& fragment : snapshot.fragments) {
    for (const auto& [field, states] : fragment->cells) {
      failed[field] |= IdsOf(*fragment, fragment->Failed(field));
    }
  }
  return failed;
}

RowGather::RowGather(const CellReader& reader, const Snapshot& snapshot,
                     const std::vector<RowId>& ids)
    : reader_(reader), rows_(reader.Locate(snapshot, RowIdSet::Of(ids))) {
  std::vector<RowId> found;
  for (const auto& [fragment, positions] : rows_) {
    std::ranges::copy(reader.ReadIds(*fragment, positions), std::back_inserter(found));
  }
  if (found == ids) return;
  if (found.size() != ids.size()) throw StorageError("A row is missing from its table.");
  Indices by_id = SortedOrder(found);
  for (RowId id : ids) {
    order_.push_back(*std::ranges::lower_bound(by_id, id, {}, [&](auto i) { return found[i]; }));
  }
}

ArrayPtr RowGather::Read(const Field& field) const {
  if (rows_.empty()) return Nulls(field.type.arrow, 0);
  std::vector<ArrayPtr> parts;
  parts.reserve(rows_.size());
  for (const auto& [fragment, positions] : rows_) {
    parts.push_back(reader_.Read(*fragment, field, positions));
  }
  return order_.empty() ? Combine(parts) : Take(Combine(parts), order_);
}

}  // namespace upwell
