#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "table/draft.h"
#include "table/store.h"
#include "table/table_writer.h"

namespace upwell {

// Whether one read of a table could match any of these rows, as they are in that snapshot.
using ReadTest = std::function<bool(const Snapshot&, const std::vector<FragmentRows>&)>;

// A snapshot of the whole database, and changes to it that land together or not at all. Use it from
// one thread at a time, except for Table() and what Files() returns.
class Transaction {
 public:
  // Called while the catalog is locked, with the state that the commit will follow. Throwing undoes
  // the commit.
  using Check = std::function<void(SqlConnection&, const DatabaseState& head)>;
  // Called last in the commit, with the tables that it makes.
  using Epilogue = std::function<void(SqlConnection&, const std::vector<SnapshotPtr>&)>;

  // All that has been done so far. Restoring an earlier copy undoes what came after.
  struct Work {
    std::shared_ptr<const ObjectSet> objects;
    ObjectChanges object_changes;
    std::map<ObjectId, Draft> drafts;
    std::vector<Check> checks;
    std::vector<Epilogue> epilogues;
  };

  explicit Transaction(Store& store);
  // Another transaction on the snapshot that `other` began with.
  Transaction(Store& store, const Transaction& other);

  Store& store() const { return store_; }
  Sequence sequence() const { return state_.sequence; }
  const DatabaseState& state() const { return state_; }
  OptionReader settings() const { return state_.settings(); }

  const ObjectSet& objects() const { return *work_.objects; }
  // Creates the object, or replaces the one that has its id.
  ObjectPtr Put(Object object);
  void Drop(const Object& object);

  // The table with this transaction's changes.
  SnapshotPtr Table(ObjectId table);
  // An older version, kept from VACUUM until the transaction ends. Throws if it has expired.
  SnapshotPtr TableAt(const Object& table, TableVersion version);
  // The same, but null if there is no such version.
  SnapshotPtr FindTableAt(ObjectId table, TableVersion version);
  bool HasChanged(ObjectId table) const;
  bool HasWrites() const;

  Draft& Edit(ObjectId table, Operation operation);
  TableFiles Files(ObjectId table) { return {store_, files_, table}; }
  // Without a test, the read could match any row.
  void NoteRead(ObjectId table, ReadTest test = {});
  // Keeps a long transaction's many small writes from slowing its later statements.
  void Tidy();

  // Whom its versions are put down to. Without this, whoever opened the directory.
  void SetAuthor(std::string author) { author_ = std::move(author); }

  void CheckAtCommit(Check check) { work_.checks.push_back(std::move(check)); }
  void DoAtCommit(Epilogue epilogue) { work_.epilogues.push_back(std::move(epilogue)); }

  const Work& Savepoint() const { return work_; }
  void RollBackTo(Work savepoint) { work_ = std::move(savepoint); }

  // Throws ConflictError if another writer got there first. Call it once.
  void Commit();

 private:
  SnapshotPtr Committed(ObjectId table);
  void CatchUp(const DatabaseState& head);
  void CheckConflict(const Object& table, const Draft& ours, const Snapshot& head,
                     const Change& theirs) const;
  void CheckObjects(const ObjectSet& head) const;
  SnapshotPtr WriteCommit(SqlConnection& sql, Draft draft, Sequence sequence);

  Store& store_;
  std::vector<Presence::Hold> pins_;
  DatabaseState state_;
  FileWriter files_;
  Work work_;
  std::map<ObjectId, std::vector<ReadTest>> reads_;
  mutable std::mutex loaded_mutex_;
  std::map<ObjectId, SnapshotPtr> loaded_;
  std::string author_;
};

}  // namespace upwell
