// The part of Transaction that commits: conflicts, catching up with the head, and the records.

#include <set>

#include "base/text.h"
#include "catalog/users.h"
#include "table/delta.h"
#include "table/fold.h"
#include "table/rebase.h"
#include "table/transaction.h"

namespace upwell {
namespace {

// A checkpoint is due once replay costs twice what reading one does, which bounds their space too.
constexpr uint64_t kMinReplayBytes = 512 << 10;

[[noreturn]] void RefuseLostRace(const ObjectName& name) {
  throw ConflictError(Concat("Another writer committed to ", name.ToString(),
                             " after this statement or transaction took its snapshot, so it was "
                             "refused. Nothing was written. Run it again: a re-run is built on the "
                             "current state."));
}

uint64_t NewBytes(const Snapshot& before, const Snapshot& after) {
  uint64_t bytes = 0;
  std::set<const Fragment*> unchanged;
  for (const FragmentPtr& fragment : before.fragments) unchanged.insert(fragment.get());
  for (const FragmentPtr& fragment : after.fragments) {
    if (unchanged.contains(fragment.get())) continue;
    const Fragment* old = before.Find(fragment->id());
    if (old == nullptr) bytes += fragment->base->stored_bytes;
    for (const Overlay& overlay : fragment->overlays) {
      if (old == nullptr || !old->HasOverlay(overlay.file->id)) bytes += overlay.file->stored_bytes;
    }
  }
  return bytes;
}

CommitRecord Describe(const Draft& draft, Instant now) {
  const Snapshot& before = *draft.base();
  SnapshotPtr after = draft.current();
  const Change& change = draft.change();
  RowIdSet updated = change.assigned;
  for (const auto& [field, rows] : draft.published()) updated |= rows;
  CommitRecord commit{after->sequence, after->table, before.sequence, after->version};
  if (after->version != before.version) commit.operation = OperationName(draft.operation());
  commit.committed_at = now;
  commit.rows_inserted =
      static_cast<int64_t>(change.replaced ? after->RowCount() : change.inserted.size());
  commit.rows_updated = static_cast<int64_t>((updated - change.deleted).size());
  commit.rows_deleted =
      static_cast<int64_t>(change.replaced ? before.RowCount() : change.deleted.size());
  if (draft.operation() != Operation::kRestore) {
    commit.bytes_written = static_cast<int64_t>(NewBytes(before, *after));
  }
  return commit;
}

}  // namespace

void Transaction::Commit() {
  std::erase_if(work_.drafts, [](const auto& entry) { return !entry.second.ChangesAnything(); });
  if (!HasWrites()) return;

  // Catching up can mean writing files, so a large change does most of it before taking the lock.
  if (files_.HasFiles()) {
    CatchUp(store_.Sync());
    files_.Sync();
  }
  DatabaseState head;
  Sequence sequence{};
  std::vector<SnapshotPtr> tables;
  try {
    store_.catalog().Write([&](SqlConnection& sql) {
      head = store_.Known();
      if (head.sequence != ReadState(sql).sequence) head = store_.Sync();
      CatchUp(head);
      // Two transactions may each make the collection that their tables go into.
      std::erase_if(work_.object_changes, [&](const auto& entry) {
        const ObjectPtr& made = entry.second;
        ObjectPtr rival = made && made->kind == ObjectKind::kCollection
                              ? head.objects->Find(made->kind, made->name)
                              : nullptr;
        return rival && !state_.objects->Find(rival->id);
      });
      CheckObjects(*head.objects);
      for (const Check& check : work_.checks) check(sql, head);

      sequence = head.sequence;
      for (const auto& [table, draft] : work_.drafts) {
        if (draft.ChangesAnything()) {
          tables.push_back(WriteCommit(sql, draft, sequence = Next(sequence)));
        }
      }
      if (!work_.object_changes.empty()) {
        WriteObjectChanges(sql, work_.object_changes, sequence = Next(sequence), store_.Now());
      }
      WriteSequence(sql, sequence);
      for (const Epilogue& epilogue : work_.epilogues) epilogue(sql, tables);
      files_.Sync();
      store_.presence().Confirm(sql, pins_.front());
    });
  } catch (const CommitUnknownError&) {
    files_.Keep();
    throw;
  }
  files_.Keep();
  store_.Publish(head.sequence, sequence, work_.object_changes, tables);
}

void Transaction::CatchUp(const DatabaseState& head) {
  if (head.sequence == state_.sequence) return;
  for (auto& [id, draft] : work_.drafts) {
    ObjectPtr known = state_.objects->Find(id);
    if (!known) continue;
    ObjectPtr table = head.objects->Find(id);
    if (!table) RefuseLostRace(known->name);
    SnapshotPtr newest = store_.Load(id, head.sequence);
    if (newest->sequence == draft.base()->sequence) continue;
    std::optional<Change> theirs =
        store_.ChangeBetween(id, draft.base()->position(), newest->sequence);
    if (!theirs) RefuseLostRace(table->name);
    CheckConflict(*table, draft, *newest, *theirs);
    draft = Rebase(draft, newest, *theirs, Files(id));
  }
}

void Transaction::CheckConflict(const Object& table, const Draft& ours, const Snapshot& head,
                                const Change& theirs) const {
  const Snapshot& base = *ours.base();
  // The jobs of a view take turns, so this is a new definition, or a job that was taken over.
  if (table.kind != ObjectKind::kTable && ours.operation() == Operation::kRefresh) {
    RefuseLostRace(table.name);
  }
  if (!ours.IsWriter() || head.writer_version <= base.version) return;
  if (head.schema_version > base.version) RefuseLostRace(table.name);
  auto reads = reads_.find(table.id);
  if (reads == reads_.end()) return;

  bool by_rows = OptionReader::ForTable(table).Text("conflict_scope") == "rows";
  if (!by_rows || ours.ChangesSchema()) RefuseLostRace(table.name);
  RowIdSet touched = theirs.inserted | theirs.deleted | theirs.assigned;
  if (!(touched & (ours.change().deleted | ours.change().assigned)).empty()) {
    RefuseLostRace(table.name);
  }
  for (const Snapshot* snapshot : {&base, &head}) {
    std::vector<FragmentRows> rows = store_.reader().Locate(*snapshot, touched);
    for (const ReadTest& could_match : reads->second) {
      if (!rows.empty() && (!could_match || could_match(*snapshot, rows))) {
        RefuseLostRace(table.name);
      }
    }
  }
}

void Transaction::CheckObjects(const ObjectSet& head) const {
  if (&head == state_.objects.get()) return;
  auto is_ours = [&](const ObjectPtr& object) { return work_.object_changes.contains(object->id); };
  for (const auto& [id, object] : work_.object_changes) {
    ObjectPtr before = state_.objects->Find(id);
    if (before != head.Find(id)) RefuseLostRace(before->name);
    if (!object) {
      bool is_container = before && before->kind <= ObjectKind::kCollection;
      if ((is_container && !std::ranges::all_of(head.Inside(*before), is_ours)) ||
          head.PartsOf(id) != state_.objects->PartsOf(id)) {
        RefuseLostRace(before->name);
      }
      continue;
    }
    ObjectPtr rival = head.Find(object->kind, object->name);
    if (rival && !is_ours(rival)) RefuseLostRace(object->name);
    const ObjectName& name = object->name;
    for (const ObjectPtr& parent :
         {objects().Find(ObjectKind::kWorkspace, {name.workspace}),
          objects().Find(ObjectKind::kCollection, {name.workspace, name.collection})}) {
      if (parent && !is_ours(parent) && !head.Find(parent->kind, parent->name))
        RefuseLostRace(parent->name);
    }
  }
}

SnapshotPtr Transaction::WriteCommit(SqlConnection& sql, Draft draft, Sequence sequence) {
  draft.Seal(sequence);
  CommitRecord commit = Describe(draft, store_.Now());
  commit.author = author_.empty() ? kAdminName : author_;
  if (!draft.change().replaced) Fold(draft, Files(commit.table), FoldScope::kEverything);

  auto snapshot = std::make_shared<Snapshot>(*draft.current());
  std::string delta =
      EncodeDelta(draft.change().replaced ? nullptr : draft.base().get(), *snapshot);
  AppendCommit(sql, commit, ToBytes(draft.change()), delta);
  snapshot->replay_bytes += ReplayCost(delta);
  if (snapshot->replay_bytes > std::max(2 * snapshot->checkpoint_bytes, kMinReplayBytes)) {
    Checkpoint checkpoint{sequence, EncodeDelta(nullptr, *snapshot)};
    WriteCheckpoint(sql, commit.table, checkpoint);
    snapshot->checkpoint_bytes = checkpoint.snapshot.size();
    snapshot->replay_bytes = 0;
  }
  return snapshot;
}

}  // namespace upwell
