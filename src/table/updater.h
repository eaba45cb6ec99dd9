#pragma once

#include <map>
#include <mutex>
#include <span>
#include <string_view>
#include <vector>

#include "table/draft.h"
#include "table/table_writer.h"

namespace upwell {

enum class UpdateMode {
  kCells,  // An overlay of the assigned columns.
  kRows,   // The old rows marked deleted, and whole new rows beside them.
};

// Resolves the update_mode setting, "auto" included, for one set of assigned columns.
UpdateMode ChooseUpdateMode(std::string_view setting, const Snapshot& table,
                            const Fields& assigned);

// Writes the new values of one UPDATE, or of one arm of a MERGE, in bounded memory.
class Updater {
 public:
  // `assigned` points into the snapshot's schema.
  Updater(TableFiles files, SnapshotPtr snapshot, Fields assigned, UpdateMode mode);

  // Thread-safe. Each address may come once, in any order.
  void Add(std::span<const Address> addresses, const Batch& values);
  void Finish(Draft& draft);

 private:
  struct Piece {
    Indices positions;
    Batch values;
  };
  struct Buffer {
    std::vector<Piece> pieces;
    uint64_t rows = 0;
    int64_t bytes = 0;
  };
  // What writing one buffer did to its fragment.
  struct Outcome {
    FileId fragment{};
    Bitmap positions;
    std::optional<Overlay> overlay;  // Absent if the rows moved.
    RowIdSet rows;
    std::vector<RowIdSet> changed;  // For each assigned field.
  };

  void AddPiece(size_t fragment, Piece piece);
  void Write(size_t fragment_index, Buffer buffer);
  RowIdSet FindChanged(const Fragment& fragment, const Field& field,
                       const std::vector<Piece>& pieces, size_t column) const;
  void MoveRows(const Fragment& fragment, const std::vector<Piece>& pieces);
  static std::vector<Piece> InOrder(std::vector<Piece> pieces);

  TableFiles files_;
  SnapshotPtr snapshot_;
  Fields assigned_;
  UpdateMode mode_;

  std::mutex mutex_;
  std::map<size_t, Buffer> buffers_;
  int64_t buffered_bytes_ = 0;
  std::vector<Outcome> outcomes_;

  std::mutex moved_rows_mutex_;
  FragmentWriter moved_rows_;
};

}  // namespace upwell
