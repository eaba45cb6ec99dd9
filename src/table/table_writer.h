#pragma once

#include <atomic>
#include <deque>
#include <future>
#include <map>
#include <vector>

#include "storage/file_writer.h"
#include "table/store.h"

namespace upwell {

inline constexpr uint64_t kFragmentRows = 1 << 20;
inline constexpr uint64_t kFragmentBytes = 96 << 20;

// What writing files for one table takes. Thread-safe.
struct TableFiles {
  Store& store;
  FileWriter& writer;
  ObjectId table;

  // `columns` holds the chunks of each field's values, in order of position.
  Overlay WriteOverlay(const Bitmap& positions, const Fields& fields,
                       std::vector<std::vector<ArrayPtr>> columns) const;
};

struct RowBatch {
  Batch columns;
  // For rows that exist already: their ids, and the states of their computed cells by index.
  std::vector<RowId> ids;
  std::map<FieldId, CellStates> cells;
};

// Rows as they must be to move to another fragment. Fields in `given` take those values unread.
RowBatch ReadWholeRows(const CellReader& reader, const Fragment& fragment, const Fields& fields,
                       Span span, const Indices& offsets,
                       const std::map<FieldId, ArrayPtr>& given = {});

// Turns a stream of rows into fragments, in order, encoding full ones on other threads while more
// rows arrive. Use it from one thread at a time.
class FragmentWriter {
 public:
  // The fields must outlive the writer.
  FragmentWriter(TableFiles files, Fields fields) : files_(files), fields_(std::move(fields)) {}

  void Add(RowBatch rows);
  // Adds the live rows of a fragment, with their ids unless those are provisional.
  void AddLiveRows(const Fragment& fragment, const std::function<void()>& between_spans = {});
  std::vector<FragmentPtr> Finish();

 private:
  struct Filling {
    std::vector<std::vector<ArrayPtr>> columns;
    std::vector<RowId> ids;
    std::map<FieldId, CellStates> cells;
    uint64_t rows = 0;
    uint64_t bytes = 0;
  };

  FragmentPtr Write(Filling filling) const;
  void AwaitOldest();

  TableFiles files_;
  Fields fields_;
  Filling filling_;
  std::vector<FragmentPtr> written_;
  std::deque<std::future<FragmentPtr>> writing_;  // Last, so that it is awaited first.
};

}  // namespace upwell
