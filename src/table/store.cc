#include "table/store.h"

#include <algorithm>

#include "base/text.h"
#include "catalog/high_water.h"
#include "storage/file_writer.h"
#include "table/delta.h"

namespace upwell {
namespace {

// Enough for transactions that began just before other commits to find their snapshot.
constexpr size_t kRecentSnapshots = 8;

std::unique_ptr<Backend> Locate(StoreConfig& config) {
  std::unique_ptr<Backend> backend = OpenBackend(config.location);
  if (!backend->directory().empty()) config.location = backend->directory();
  if (!config.clock) config.clock = backend->clock();
  return backend;
}

FileSystem& OpenFiles(StoreConfig& config, const DataRoot& root) {
  if (!config.file_system) config.file_system = root.Open();
  return *config.file_system;
}

void CreateDefaultWorkspace(SqlConnection& sql, Instant now) {
  ObjectChanges objects;
  for (Object object :
       {Object{.kind = ObjectKind::kWorkspace, .name = {kDefaultWorkspace}},
        Object{.kind = ObjectKind::kCollection, .name = {kDefaultWorkspace, kDefaultCollection}}}) {
    object.id = RandomId<ObjectId>();
    objects[object.id] = std::make_shared<const Object>(object);
  }
  WriteObjectChanges(sql, objects, Sequence{1}, now);
  WriteSequence(sql, Sequence{1});
}

// A new catalog would take the files of the old one for waste.
void RequireNoLostCatalog(const std::filesystem::path& directory) {
  if (directory.empty()) return;
  auto is_ours = [](const FileSystem::Entry& file) {
    return FileWriter::PinnedSequenceOf(file.path).has_value();
  };
  if (std::error_code ignored;
      std::filesystem::is_regular_file(directory / "locks", ignored) ||
      (std::filesystem::is_directory(directory / "data", ignored) &&
       std::ranges::any_of(LocalFileSystem(directory / "data")->List(""), is_ours))) {
    throw StorageError(Concat(directory.string(),
                              " has held a database, but its catalog.sqlite is missing or empty. "
                              "Restore it from a backup, or use another directory."));
  }
}

Catalog::Initializer Creator(const StoreConfig& config, const Backend& backend) {
  if (!config.create_if_missing) return {};
  return [&](SqlConnection& sql) {
    RequireNoLostCatalog(backend.directory());
    WriteStorage(sql, DataRoot::Make(backend, config.storage).recorded);
    CreateDefaultWorkspace(sql, config.clock->Now());
  };
}

}  // namespace

uint64_t ReplayCost(const std::string& delta) { return delta.size() + 512; }

Store::Store(StoreConfig config)
    : config_(std::move(config)),
      backend_(Locate(config_)),
      catalog_(*backend_, config_.read_only, Creator(config_, *backend_)),
      data_root_(DataRoot::Find(*backend_, catalog_.Use(ReadStorage), config_.storage)),
      presence_(backend_->Enter()),
      files_(OpenFiles(config_, data_root_)),
      reader_(files_, config_.widen) {
  RequireNoLostCommits(backend_->directory(), [&] { return catalog_.Use(ReadState).sequence; });
  catalog_.Read([&](SqlConnection& sql) {
    state_.objects = std::make_shared<const ObjectSet>();
    Advance(ReadState(sql).sequence, ReadObjectChanges(sql, Sequence{}), {});
  });
}

DatabaseState Store::Known() {
  std::scoped_lock lock(mutex_);
  return state_;
}

DatabaseState Store::Sync() {
  Sequence newest = catalog_.Use(ReadState).sequence;
  std::scoped_lock lock(mutex_);
  if (newest > state_.sequence) {
    catalog_.Read([&](SqlConnection& sql) {
      Advance(ReadState(sql).sequence, ReadObjectChanges(sql, state_.sequence),
              ReadTablesChangedAfter(sql, state_.sequence));
    });
  }
  return state_;
}

void Store::Advance(Sequence sequence, const ObjectChanges& objects,
                    const std::vector<ObjectId>& changed_tables) {
  state_.sequence = sequence;
  for (ObjectId table : changed_tables) {
    if (auto cache = tables_.find(table); cache != tables_.end()) {
      cache->second.unchanged_since = sequence;
    }
  }
  if (objects.empty()) return;
  auto next = std::make_shared<ObjectSet>(*state_.objects);
  next->Apply(objects);
  state_.objects = std::move(next);
  for (const auto& [id, object] : objects) {
    if (!object) tables_.erase(id);
  }
  ApplySettings();
}

void Store::ApplySettings() {
  OptionMap values = config_.machine_defaults;
  for (const ObjectPtr& setting : state_.objects->OfKind(ObjectKind::kSetting)) {
    values[setting->name.name] = setting->definition;
  }
  for (const auto& [name, value] : config_.overrides) values[name] = value;
  if (state_.setting_values && *state_.setting_values == values) return;
  state_.setting_values = std::make_shared<const OptionMap>(std::move(values));
  files_.SetCacheBytes(static_cast<int64_t>(state_.settings().Number("cache_bytes")));
  threads_.SetLimit(static_cast<int>(state_.settings().Number("threads")));
}

SnapshotPtr Store::Load(ObjectId table, Sequence sequence) {
  SnapshotPtr start;
  {
    std::scoped_lock lock(mutex_);
    TableCache& cache = tables_.try_emplace(table, TableCache{{}, state_.sequence}).first->second;
    for (const Loaded& loaded : cache.recent) {
      if (loaded.snapshot->sequence > sequence) break;
      if (std::min(sequence, cache.unchanged_since) <= loaded.current_until) return loaded.snapshot;
      start = loaded.snapshot;
    }
  }
  SnapshotPtr snapshot = Replay(table, start, sequence);
  std::scoped_lock lock(mutex_);
  Remember(snapshot, sequence);
  return snapshot;
}

void Store::Remember(const SnapshotPtr& snapshot, Sequence current_until) {
  std::deque<Loaded>& recent =
      tables_.try_emplace(snapshot->table, TableCache{{}, state_.sequence}).first->second.recent;
  auto place = std::ranges::lower_bound(recent, snapshot->sequence, {},
                                        [](const Loaded& l) { return l.snapshot->sequence; });
  if (place != recent.end() && place->snapshot->sequence == snapshot->sequence) {
    place->current_until = std::max(place->current_until, current_until);
    return;
  }
  recent.insert(place, {snapshot, current_until});
  if (recent.size() > kRecentSnapshots) recent.pop_front();
}

SnapshotPtr Store::Replay(ObjectId table, const SnapshotPtr& start, Sequence sequence) {
  auto snapshot = std::make_shared<Snapshot>(start ? *start : Snapshot{.table = table});
  bool is_whole = catalog_.Read([&](SqlConnection& sql) {
    // A checkpoint past the start is cheaper than the deltas before it, which may be gone.
    if (auto checkpoint = ReadCheckpoint(sql, table, snapshot->sequence, sequence)) {
      ApplyDelta(checkpoint->snapshot, *snapshot);
      snapshot->sequence = checkpoint->sequence;
      snapshot->checkpoint_bytes = checkpoint->snapshot.size();
      snapshot->replay_bytes = 0;
    }
    return ReadLog(sql, table, LogPart::kDelta, snapshot->position(), sequence,
                   [&](LogPosition position, const std::string& delta) {
                     ApplyDelta(delta, *snapshot);
                     snapshot->sequence = position.sequence;
                     snapshot->replay_bytes += ReplayCost(delta);
                   });
  });
  if (!is_whole || !snapshot->schema) {
    throw StorageError("The catalog lacks part of the table's history. It has expired or is lost.");
  }
  return start && start->sequence == snapshot->sequence ? start : snapshot;
}

std::optional<Change> Store::ChangeBetween(ObjectId table, LogPosition from, Sequence until) {
  // Merging like a binary counter keeps the work near linear in the size of the changes.
  std::vector<Change> merged;
  uint64_t count = 0;
  auto merge_last = [&] {
    merged[merged.size() - 2].Add(merged.back());
    merged.pop_back();
  };
  bool is_whole = from.sequence == until || catalog_.Read([&](SqlConnection& sql) {
    return ReadLog(sql, table, LogPart::kChange, from, until,
                   [&](LogPosition /*position*/, const std::string& change) {
                     merged.push_back(FromBytes<Change>(change));
                     for (uint64_t n = ++count; n % 2 == 0; n /= 2) merge_last();
                   });
  });
  if (!is_whole) return std::nullopt;
  while (merged.size() > 1) merge_last();
  return merged.empty() ? Change() : merged.front();
}

void Store::Publish(Sequence before, Sequence after, const ObjectChanges& objects,
                    const std::vector<SnapshotPtr>& tables) {
  {
    std::scoped_lock lock(mutex_);
    std::vector<ObjectId> changed;
    changed.reserve(tables.size());
    for (const SnapshotPtr& snapshot : tables) changed.push_back(snapshot->table);
    if (state_.sequence == before) Advance(after, objects, changed);
    for (const SnapshotPtr& snapshot : tables) Remember(snapshot, after);
  }
  if (after != before) MarkCommitted(backend_->directory(), after);
  if (on_commit_) on_commit_();
}

}  // namespace upwell
