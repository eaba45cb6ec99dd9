#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "base/thread_budget.h"
#include "catalog/catalog.h"
#include "catalog/options.h"
#include "table/cell_reader.h"
#include "table/change.h"
#include "table/data_root.h"
#include "table/local_functions.h"

namespace upwell {

struct StoreConfig {
  // A directory, or a URL that may hold a password. Messages use Backend::name().
  std::string location;
  bool read_only = false;
  bool create_if_missing = true;
  OptionMap machine_defaults;
  OptionMap overrides;
  std::string storage;
  std::shared_ptr<Clock> clock;
  std::shared_ptr<FileSystem> file_system;
  CellReader::Widener widen;
};

// The whole database at one instant. Its tables are loaded on demand, by Store::Load.
struct DatabaseState {
  Sequence sequence{};
  std::shared_ptr<const ObjectSet> objects;
  std::shared_ptr<const OptionMap> setting_values;

  OptionReader settings() const { return {SettingSpecs(), *setting_values}; }
};

// One process's view of a database: what it has read of the catalog, and the means to read and
// write the rest. Thread-safe.
class Store {
 public:
  explicit Store(StoreConfig config);

  const StoreConfig& config() const { return config_; }
  Instant Now() const { return config_.clock->Now(); }
  Backend& backend() const { return *backend_; }
  Catalog& catalog() { return catalog_; }
  // The folder that data files' paths are relative to.
  const StorageUri& storage() const { return data_root_.uri; }
  FileSystem& file_system() const { return *config_.file_system; }
  const CellReader& reader() const { return reader_; }
  Presence& presence() { return *presence_; }
  ThreadBudget& threads() { return threads_; }
  LocalFunctions& functions() { return functions_; }

  // The newest state that this process has seen.
  DatabaseState Known();
  // The newest state of all.
  DatabaseState Sync();

  // The table as it stood at `sequence`.
  SnapshotPtr Load(ObjectId table, Sequence sequence);
  // All that changed from one commit of a table up to a sequence, unless that has expired.
  std::optional<Change> ChangeBetween(ObjectId table, LogPosition from, Sequence until);

  // Takes in a commit of this process, which saves reading it back.
  void Publish(Sequence before, Sequence after, const ObjectChanges& objects,
               const std::vector<SnapshotPtr>& tables);
  // Called after each commit of this process. Set it before any thread may commit.
  void SetCommitListener(std::function<void()> listener) { on_commit_ = std::move(listener); }

 private:
  struct Loaded {
    SnapshotPtr snapshot;
    Sequence current_until;
  };
  struct TableCache {
    std::deque<Loaded> recent;  // Oldest first.
    // No commit after this one, up to the known state, has touched the table.
    Sequence unchanged_since{};
  };

  void Advance(Sequence sequence, const ObjectChanges& objects,
               const std::vector<ObjectId>& changed_tables);
  void ApplySettings();
  void Remember(const SnapshotPtr& snapshot, Sequence current_until);
  SnapshotPtr Replay(ObjectId table, const SnapshotPtr& start, Sequence sequence);

  StoreConfig config_;
  std::unique_ptr<Backend> backend_;
  Catalog catalog_;
  DataRoot data_root_;
  std::shared_ptr<Presence> presence_;
  FileReader files_;
  CellReader reader_;
  ThreadBudget threads_;
  LocalFunctions functions_;
  std::function<void()> on_commit_;

  std::mutex mutex_;
  DatabaseState state_;
  std::map<ObjectId, TableCache> tables_;
};

// What replaying a delta costs, in the unit of Snapshot::replay_bytes.
uint64_t ReplayCost(const std::string& delta);

}  // namespace upwell
