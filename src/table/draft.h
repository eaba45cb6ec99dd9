#pragma once

#include <map>
#include <string>
#include <vector>

#include "table/cell_reader.h"
#include "table/change.h"

namespace upwell {

enum class Operation {
  kCreate,
  kInsert,
  kUpdate,
  kDelete,
  kMerge,
  kAlter,
  kRestore,
  kTransaction,
  kRefresh,
  kOptimize,
};

const char* OperationName(Operation operation);

// An overlay that holds what some others of its fragment showed in the snapshot that it was made
// from.
struct OverlayMerge {
  FileId fragment{};
  std::vector<FileId> parts;
  Overlay merged;
};

// A table as one transaction has changed it so far. Copying one is cheap, and is a savepoint.
class Draft {
 public:
  Draft(const CellReader& reader, SnapshotPtr base, Operation operation);

  const SnapshotPtr& base() const { return base_; }
  SnapshotPtr current() const { return current_; }
  const Schema& schema() const { return *current_->schema; }
  const Change& change() const { return change_; }
  Operation operation() const { return operation_; }
  // The computed cells that a refresh has settled.
  const std::map<FieldId, RowIdSet>& published() const { return published_; }
  const std::vector<OverlayMerge>& merges() const { return merges_; }
  bool merges_at_commit() const { return merges_at_commit_; }

  // Refresh and OPTIMIZE are not writers: they never make a user's statement fail.
  bool IsWriter() const { return operation_ < Operation::kRefresh; }
  bool ChangesSchema() const { return change_.replaced || current_->schema != base_->schema; }
  bool ChangesAnything() const;
  // Whether a commit would be a new version, and not just a view's note of its sources.
  bool MakesVersion() const;

  void Continue(Operation operation);

  // Changes to what the table holds.
  void Insert(const std::vector<FragmentPtr>& fragments);
  // The first of some ids for new rows, which the caller places. Such a draft cannot be rebased.
  RowId ClaimRowIds(uint64_t count);
  void Delete(FileId fragment, const Bitmap& positions);
  void NoteAssigned(const RowIdSet& rows) { change_.assigned |= rows; }
  // Records that these cells differ now, and makes pending all that is computed from them.
  void NoteChanged(FieldId field, const RowIdSet& rows);
  void NotePublished(FieldId field, const RowIdSet& rows) { published_[field] |= rows; }
  void SetSchema(SchemaPtr schema);
  void SetSources(ViewSources sources) { Edit().sources = std::move(sources); }
  void Replace(SchemaPtr schema, std::vector<FragmentPtr> fragments);

  // Changes to where it is held, which record nothing.
  void Attach(FileId fragment, Overlay overlay);
  // Does nothing unless all the parts are still there.
  void Merge(const OverlayMerge& merge);
  // For a writer that has overlays merged elsewhere, so that its commits read and write no values.
  void MergeNothingAtCommit() { merges_at_commit_ = false; }
  void SetStates(FileId fragment, FieldId field, const Bitmap& positions, const CellStates& states);
  void Remove(FileId fragment, const Bitmap& positions);
  // Puts the fragments before `successor` if the table has it, and otherwise at the end.
  void Place(const std::vector<FragmentPtr>& fragments, FileId successor = {});
  void Put(Fragment fragment);

  // Gives the inserted rows their ids and the snapshot its version. No edit but folding may follow.
  void Seal(Sequence sequence);

 private:
  Snapshot& Edit();
  Fragment CopyOf(FileId fragment) const;

  const CellReader* reader_;
  SnapshotPtr base_;
  std::shared_ptr<Snapshot> current_;
  Operation operation_;
  Change change_;
  std::map<FieldId, RowIdSet> published_;
  std::vector<OverlayMerge> merges_;
  bool merges_at_commit_ = true;
  RowId next_provisional_id_ = kFirstProvisionalRowId;
};

// Forgets the states of cells whose column is not computed in `to` as it was in `from`.
FragmentPtr WithValidStates(const FragmentPtr& fragment, const Schema& from, const Schema& to);

}  // namespace upwell
