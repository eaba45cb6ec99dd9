#include "table/transaction.h"

#include "base/limits.h"
#include "base/text.h"
#include "table/fold.h"

namespace upwell {
namespace {

// The older pin covers the moment between reading the newest sequence and pinning it.
DatabaseState SyncAndPin(Store& store, std::vector<Presence::Hold>& pins) {
  Presence::Hold older = store.presence().Pin(store.Known().sequence);
  DatabaseState state = store.Sync();
  pins.push_back(store.presence().Pin(state.sequence));
  return state;
}

}  // namespace

Transaction::Transaction(Store& store)
    : store_(store),
      state_(SyncAndPin(store, pins_)),
      files_(store.file_system(), state_.sequence),
      work_{.objects = state_.objects} {}

Transaction::Transaction(Store& store, const Transaction& other)
    : store_(store),
      pins_(other.pins_),
      state_(other.state_),
      files_(store.file_system(), state_.sequence),
      work_{.objects = state_.objects} {
  // The store may have forgotten these by now, and would have to replay them.
  std::scoped_lock lock(other.loaded_mutex_);
  loaded_ = other.loaded_;
}

ObjectPtr Transaction::Put(Object object) {
  store_.catalog().RequireWritable();
  for (const std::string& part : {object.name.workspace, object.name.collection, object.name.name})
    RequireWithin(kMaxNameBytes, part.size(), "the bytes of a name");
  for (const auto& tag : object.tags)
    RequireWithin(kMaxNameBytes, tag.first.size(), "the bytes of a name");
  if (object.id == ObjectId{}) object.id = RandomId<ObjectId>();
  ObjectPtr holder = objects().Find(object.kind, object.name);
  if (holder && holder->id != object.id) {
    throw InvalidStatementError(Concat("A ", KindName(holder->kind), " named ",
                                       holder->name.ToString(), " already exists."));
  }
  auto stored = std::make_shared<const Object>(std::move(object));
  auto next = std::make_shared<ObjectSet>(objects());
  next->Apply({{stored->id, stored}});
  work_.objects = std::move(next);
  return work_.object_changes[stored->id] = stored;
}

void Transaction::Drop(const Object& object) {
  store_.catalog().RequireWritable();
  ObjectChanges dropped;
  for (ObjectId id : objects().PartsOf(object.id)) {
    dropped[id] = work_.object_changes[id] = nullptr;
    work_.drafts.erase(id);
  }
  auto next = std::make_shared<ObjectSet>(objects());
  next->Apply(dropped);
  work_.objects = std::move(next);
}

SnapshotPtr Transaction::Table(ObjectId table) {
  auto draft = work_.drafts.find(table);
  return draft != work_.drafts.end() ? draft->second.current() : Committed(table);
}

SnapshotPtr Transaction::Committed(ObjectId table) {
  std::scoped_lock lock(loaded_mutex_);
  SnapshotPtr& snapshot = loaded_[table];
  if (snapshot) return snapshot;
  if (state_.objects->Find(table)) return snapshot = store_.Load(table, state_.sequence);
  return snapshot = std::make_shared<const Snapshot>(
             Snapshot{.table = table, .schema = std::make_shared<const Schema>()});
}

SnapshotPtr Transaction::TableAt(const Object& table, TableVersion version) {
  TableVersion newest = Committed(table.id)->version;
  if (version < TableVersion{1} || version > newest) {
    throw InvalidStatementError(Concat(table.name.ToString(), " has no version ", Number(version),
                                       ". Its newest is ", Number(newest), "."));
  }
  if (SnapshotPtr snapshot = FindTableAt(table.id, version)) return snapshot;
  throw InvalidStatementError(
      Concat("Version ", Number(version), " of ", table.name.ToString(),
             " has expired. Tag a version, or raise history.retain_seconds, to keep it."));
}

SnapshotPtr Transaction::FindTableAt(ObjectId table, TableVersion version) {
  auto find = [&] {
    return store_.catalog().Use(
        [&](SqlConnection& sql) { return FindVersion(sql, table, version); });
  };
  std::optional<CommitRecord> commit = find();
  if (!commit) return nullptr;
  pins_.push_back(store_.presence().Pin(commit->sequence));
  // Looked up again, since VACUUM may have run before the pin was in place.
  return find() ? store_.Load(table, commit->sequence) : nullptr;
}

bool Transaction::HasChanged(ObjectId table) const {
  auto draft = work_.drafts.find(table);
  return draft != work_.drafts.end() && draft->second.ChangesAnything();
}

bool Transaction::HasWrites() const {
  return !work_.object_changes.empty() || !work_.epilogues.empty() ||
         std::ranges::any_of(work_.drafts,
                             [](auto& held) { return held.second.ChangesAnything(); });
}

Draft& Transaction::Edit(ObjectId table, Operation operation) {
  store_.catalog().RequireWritable();
  Draft& draft =
      work_.drafts.try_emplace(table, store_.reader(), Committed(table), operation).first->second;
  draft.Continue(operation);
  return draft;
}

void Transaction::NoteRead(ObjectId table, ReadTest test) {
  std::vector<ReadTest>& tests = reads_[table];
  // One read that could match anything says all there is to say.
  if (tests.empty() || tests.back()) tests.push_back(std::move(test));
}

void Transaction::Tidy() {
  for (auto& [table, draft] : work_.drafts) Fold(draft, Files(table), FoldScope::kUncommitted);
}

}  // namespace upwell
