#include "table/rebase.h"

namespace upwell {
namespace {

class Rebaser {
 public:
  Rebaser(const Draft& ours, const SnapshotPtr& head, const Change& theirs, const TableFiles& files)
      : ours_(ours),
        work_(ours.current()),
        head_(*head),
        theirs_(theirs),
        files_(files),
        reader_(files.store.reader()),
        next_(reader_, head, ours.operation()) {}

  Draft Run() {
    if (work_->sources != ours_.base()->sources) next_.SetSources(work_->sources);
    if (ours_.change().replaced) {
      next_.Replace(work_->schema, {});
      for (const FragmentPtr& fragment : work_->fragments) {
        fragment->IsProvisional() ? next_.Insert({fragment}) : next_.Place({fragment});
      }
      return next_;
    }
    if (theirs_.replaced) return next_;
    if (ours_.ChangesSchema()) next_.SetSchema(work_->schema);
    if (!ours_.merges_at_commit()) next_.MergeNothingAtCommit();
    for (const OverlayMerge& merge : ours_.merges()) next_.Merge(merge);

    for (const auto& [field, rows] : ours_.published()) kept_[field] = rows - Outdated(field, rows);
    for (const FragmentPtr& fragment : work_->fragments) {
      if (const Fragment* before = ours_.base()->Find(fragment->id())) {
        ReattachOverlays(*before, *fragment);
      } else if (fragment->IsProvisional()) {
        next_.Insert({fragment});
      } else {
        AdoptMovedRows(fragment);
      }
    }
    for (const auto& [fragment, positions] : Locate(ours_.change().deleted)) {
      next_.Delete(fragment->id(), positions);
    }
    SettleFreshness();
    return next_;
  }

 private:
  std::vector<FragmentRows> Locate(const RowIdSet& rows) const {
    return reader_.Locate(*next_.current(), rows);
  }

  // The results among `rows` whose inputs or definition changed while they were being computed.
  RowIdSet Outdated(FieldId field, const RowIdSet& rows) const {
    if (!work_->schema->ComputesAlike(field, *head_.schema)) return rows;
    RowIdSet outdated = theirs_.deleted | theirs_.Updated(field);
    for (const auto& [input, changed] : theirs_.updated) {
      if (work_->schema->Get(field).Reads(input)) outdated |= changed;
    }
    return outdated;
  }

  bool IsMerged(const Overlay& overlay) const {
    return std::ranges::any_of(ours_.merges(), [&](const OverlayMerge& merge) {
      return merge.merged.file == overlay.file;
    });
  }

  // An overlay stays where its rows have stayed, and is written again where they have moved.
  void ReattachOverlays(const Fragment& before, const Fragment& after) {
    for (const Overlay& overlay : after.overlays) {
      if (before.HasOverlay(overlay.file->id) || IsMerged(overlay)) continue;
      Bitmap wanted = overlay.positions - after.deleted;
      const Fragment* there = head_.Find(after.id());
      Bitmap staying = there == nullptr ? Bitmap() : wanted - there->deleted;
      std::vector<FieldId> fields;
      for (const StoredColumn& column : overlay.file->columns) {
        fields.push_back(column.field);
        auto kept = kept_.find(column.field);
        if (kept == kept_.end()) continue;
        wanted = wanted & reader_.PositionsOf(after, kept->second);
        // An outdated result must not cover one that is fresh.
        bool hides_fresh =
            there != nullptr && (staying - wanted).Intersects(there->States(column.field).fresh);
        staying = hides_fresh ? Bitmap() : staying & wanted;
      }
      if (!staying.empty()) next_.Attach(after.id(), overlay);
      CopyValues(*work_, fields, reader_.IdsOf(after, wanted - staying));
    }
  }

  // The rows leave wherever the head holds them, and bring along what was done to them meanwhile.
  void AdoptMovedRows(const FragmentPtr& fragment) {
    RowIdSet rows = reader_.IdsOf(*fragment, fragment->Live());
    std::vector<FragmentRows> homes = Locate(rows);
    bool keeps_place = ours_.operation() == Operation::kOptimize && !homes.empty();
    next_.Place({WithValidStates(fragment, *work_->schema, next_.schema())},
                keeps_place ? homes.front().fragment->id() : FileId{});
    for (const auto& [home, positions] : homes) next_.Remove(home->id(), positions);
    next_.Remove(fragment->id(), reader_.PositionsOf(*fragment, theirs_.deleted));

    rows = rows - theirs_.deleted;
    for (const auto& [field, changed] : theirs_.updated) {
      CopyValues(head_, {field}, changed & rows);
      if (head_.schema->ComputesAlike(field, next_.schema())) {
        CopyStates(head_, field, changed & rows);
      }
    }
  }

  void SettleFreshness() {
    for (const auto& [field, rows] : kept_) {
      CopyStates(*work_, field, rows);
      if (!rows.empty()) next_.NotePublished(field, rows);
      next_.NoteChanged(field, ours_.change().Updated(field) & rows);
    }
    next_.NoteAssigned(ours_.change().assigned);
    if (!ours_.IsWriter()) return;
    // Computed fields too: in rows that moved, their cells are pending already and would go
    // unnoted.
    for (const auto& [field, rows] : ours_.change().updated) next_.NoteChanged(field, rows);
  }

  void CopyValues(const Snapshot& from, const std::vector<FieldId>& ids, const RowIdSet& rows) {
    Fields fields;
    for (FieldId id : ids) {
      const Field* field = from.schema->Find(id);
      if (field != nullptr && next_.schema().Find(id) != nullptr) fields.push_back(field);
    }
    if (fields.empty()) return;
    for (const auto& [fragment, positions] : Locate(rows)) {
      RowGather gather(reader_, from, reader_.ReadIds(*fragment, positions));
      std::vector<std::vector<ArrayPtr>> columns;
      for (const Field* field : fields) columns.push_back({gather.Read(*field)});
      next_.Attach(fragment->id(), files_.WriteOverlay(positions, fields, std::move(columns)));
    }
  }

  void CopyStates(const Snapshot& from, FieldId field, const RowIdSet& rows) {
    RowIdSet fresh;
    RowIdSet failed;
    for (const auto& [fragment, positions] : reader_.Locate(from, rows)) {
      fresh |= reader_.IdsOf(*fragment, positions & fragment->States(field).fresh);
      failed |= reader_.IdsOf(*fragment, positions & fragment->States(field).failed);
    }
    for (const auto& [fragment, positions] : Locate(rows)) {
      next_.SetStates(
          fragment->id(), field, positions,
          {reader_.PositionsOf(*fragment, fresh), reader_.PositionsOf(*fragment, failed)});
    }
  }

  const Draft& ours_;
  SnapshotPtr work_;
  const Snapshot& head_;
  const Change& theirs_;
  const TableFiles& files_;
  const CellReader& reader_;
  Draft next_;
  std::map<FieldId, RowIdSet> kept_;  // The published cells that are still right.
};

}  // namespace

Draft Rebase(const Draft& ours, const SnapshotPtr& head, const Change& theirs,
             const TableFiles& files) {
  return Rebaser(ours, head, theirs, files).Run();
}

}  // namespace upwell
