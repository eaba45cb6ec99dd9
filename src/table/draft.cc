#include "table/draft.h"

#include <array>

#include "base/limits.h"

namespace upwell {
namespace {

RowId TakeRange(RowId& next, uint64_t count) {
  RowId first = RowIdSet::FitRange(next, count);
  next = first + count;
  return first;
}

}  // namespace

const char* OperationName(Operation operation) {
  constexpr std::array kNames = {"create", "insert",  "update",      "delete",  "merge",
                                 "alter",  "restore", "transaction", "refresh", "optimize"};
  return kNames.at(static_cast<size_t>(operation));
}

FragmentPtr WithValidStates(const FragmentPtr& fragment, const Schema& from, const Schema& to) {
  auto is_stale = [&](const auto& entry) { return !from.ComputesAlike(entry.first, to); };
  if (std::ranges::none_of(fragment->cells, is_stale)) return fragment;
  auto copy = std::make_shared<Fragment>(*fragment);
  std::erase_if(copy->cells, is_stale);
  return copy;
}

Draft::Draft(const CellReader& reader, SnapshotPtr base, Operation operation)
    : reader_(&reader),
      base_(std::move(base)),
      current_(std::make_shared<Snapshot>(*base_)),
      operation_(operation) {}

bool Draft::ChangesAnything() const {
  return MakesVersion() || current_->sources != base_->sources;
}

bool Draft::MakesVersion() const {
  return ChangesSchema() || !change_.empty() || current_->fragments != base_->fragments;
}

void Draft::Continue(Operation operation) {
  if (!ChangesAnything()) {
    operation_ = operation;
  } else if (operation != operation_ && operation_ != Operation::kCreate) {
    operation_ = Operation::kTransaction;
  }
}

void Draft::Insert(const std::vector<FragmentPtr>& fragments) {
  for (const FragmentPtr& fragment : fragments) {
    auto numbered = std::make_shared<Fragment>(*fragment);
    numbered->first_row_id = TakeRange(next_provisional_id_, fragment->rows());
    Edit().fragments.push_back(std::move(numbered));
  }
}

RowId Draft::ClaimRowIds(uint64_t count) {
  RowId first = TakeRange(Edit().next_row_id, count);
  change_.inserted |= RowIdSet::FromPositions(first, Bitmap::Range(0, count));
  return first;
}

void Draft::Delete(FileId fragment, const Bitmap& positions) {
  const Fragment& held = *current_->Find(fragment);
  if (!held.IsProvisional()) {
    RowIdSet rows = reader_->IdsOf(held, positions);
    change_.deleted |= rows - change_.inserted;
    change_.inserted = change_.inserted - rows;
  }
  Remove(fragment, positions);
}

void Draft::NoteChanged(FieldId field, const RowIdSet& rows) {
  if (rows.empty()) return;
  change_.updated[field] |= rows;
  Fields dependants = schema().Dependants(field);
  if (dependants.empty()) return;
  std::vector<FragmentRows> located = reader_->Locate(*current_, rows);
  for (const Field* dependant : dependants) {
    RowIdSet unsettled;
    for (const auto& [fragment, positions] : located) {
      Bitmap settled = positions & current_->Find(fragment->id())->States(dependant->id).Settled();
      if (settled.empty()) continue;
      SetStates(fragment->id(), dependant->id, settled, {});
      unsettled |= reader_->IdsOf(*fragment, settled);
    }
    NoteChanged(dependant->id, unsettled);
  }
}

void Draft::SetSchema(SchemaPtr schema) {
  for (const Field& field : schema->fields)
    RequireWithin(kMaxNameBytes, field.name.size(), "the bytes of a name");
  Snapshot& snapshot = Edit();
  for (FragmentPtr& fragment : snapshot.fragments) {
    fragment = WithValidStates(fragment, *snapshot.schema, *schema);
  }
  snapshot.schema = std::move(schema);
}

void Draft::Replace(SchemaPtr schema, std::vector<FragmentPtr> fragments) {
  Edit().schema = std::move(schema);
  Edit().fragments = std::move(fragments);
  change_ = {.replaced = true};
}

void Draft::Attach(FileId fragment, Overlay overlay) {
  Fragment copy = CopyOf(fragment);
  copy.overlays.push_back(std::move(overlay));
  Put(std::move(copy));
}

void Draft::Merge(const OverlayMerge& merge) {
  const Fragment* held = current_->Find(merge.fragment);
  auto is_there = [&](FileId part) { return held->HasOverlay(part); };
  if (held == nullptr || !std::ranges::all_of(merge.parts, is_there)) return;
  auto is_part = [&](const Overlay& overlay) {
    return std::ranges::count(merge.parts, overlay.file->id) > 0;
  };
  Fragment copy = *held;
  auto after_parts = std::find_if(copy.overlays.rbegin(), copy.overlays.rend(), is_part).base();
  bool is_covered = std::any_of(after_parts, copy.overlays.end(), [&](const Overlay& later) {
    return later.positions.Intersects(merge.merged.positions);
  });
  // What has been written since must stay above it. Otherwise it goes on top, for a shorter delta.
  copy.overlays.insert(is_covered ? after_parts : copy.overlays.end(), merge.merged);
  std::erase_if(copy.overlays, is_part);
  Put(std::move(copy));
  merges_.push_back(merge);
}

void Draft::SetStates(FileId fragment, FieldId field, const Bitmap& positions,
                      const CellStates& states) {
  Fragment copy = CopyOf(fragment);
  CellStates& held = copy.cells[field];
  held = {(held.fresh - positions) | states.fresh, (held.failed - positions) | states.failed};
  if (held.empty()) copy.cells.erase(field);
  Put(std::move(copy));
}

void Draft::Remove(FileId fragment, const Bitmap& positions) {
  Fragment copy = CopyOf(fragment);
  copy.deleted |= positions;
  if (copy.LiveCount() > 0) return Put(std::move(copy));
  std::erase_if(Edit().fragments, [&](const FragmentPtr& held) { return held->id() == fragment; });
}

void Draft::Place(const std::vector<FragmentPtr>& fragments, FileId successor) {
  std::vector<FragmentPtr>& held = Edit().fragments;
  held.insert(std::ranges::find(held, successor, &Fragment::id), fragments.begin(),
              fragments.end());
}

void Draft::Put(Fragment fragment) {
  auto place = std::ranges::find(Edit().fragments, fragment.id(), &Fragment::id);
  *place = std::make_shared<const Fragment>(std::move(fragment));
}

void Draft::Seal(Sequence sequence) {
  bool makes_version = MakesVersion();
  Snapshot& snapshot = Edit();
  for (FragmentPtr& fragment : snapshot.fragments) {
    if (!fragment->IsProvisional()) continue;
    auto numbered = std::make_shared<Fragment>(*fragment);
    RowId first = TakeRange(snapshot.next_row_id, fragment->rows());
    numbered->first_row_id = first;
    change_.inserted |= RowIdSet::FromPositions(first, fragment->Live());
    fragment = std::move(numbered);
  }
  snapshot.sequence = sequence;
  if (!makes_version) return;
  snapshot.version = Next(base_->version);
  if (change_.replaced || !change_.inserted.empty() || !change_.deleted.empty())
    snapshot.rows_version = snapshot.version;
  for (const auto& [field, rows] : change_.updated)
    snapshot.field_versions[field] = snapshot.version;
  if (IsWriter()) snapshot.writer_version = snapshot.version;
  if (ChangesSchema()) snapshot.schema_version = snapshot.version;
}

Snapshot& Draft::Edit() {
  if (current_.use_count() > 1) current_ = std::make_shared<Snapshot>(*current_);
  return *current_;
}

Fragment Draft::CopyOf(FileId fragment) const {
  const Fragment* held = current_->Find(fragment);
  if (held == nullptr) throw std::logic_error("An edit names a fragment that the table lacks.");
  return *held;
}

}  // namespace upwell
