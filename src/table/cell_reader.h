#pragma once

#include <functional>
#include <string>
#include <vector>

#include "storage/file_reader.h"
#include "storage/row_id_set.h"
#include "table/snapshot.h"

namespace upwell {

struct FragmentRows {
  FragmentPtr fragment;
  Bitmap positions;
};

// Reads the current values of cells: the base file, patched by overlays, with NULL wherever a
// computed cell is not fresh. Thread-safe.
class CellReader {
 public:
  // Turns values stored under one SQL type into those of a wider one.
  using Widener =
      std::function<ArrayPtr(const ArrayPtr&, const std::string& from, const std::string& to)>;

  CellReader(FileReader& files, Widener widen) : files_(files), widen_(std::move(widen)) {}

  // Every row of the span, deleted ones too, or only those at the ascending `offsets` into it.
  ArrayPtr Read(const Fragment& fragment, const Field& field, Span span,
                const Indices* offsets = nullptr) const;
  ArrayPtr Read(const Fragment& fragment, const Field& field, const Bitmap& positions) const;
  Batch Read(const Fragment& fragment, const Fields& fields, const Bitmap& positions) const;

  std::vector<RowId> ReadIds(const Fragment& fragment, Span span,
                             const Indices* offsets = nullptr) const;
  // In order of position.
  std::vector<RowId> ReadIds(const Fragment& fragment, const Bitmap& positions) const;
  RowIdSet IdsOf(const Fragment& fragment, const Bitmap& positions) const;

  // These find live rows alone.
  Bitmap PositionsOf(const Fragment& fragment, const RowIdSet& ids) const;
  // Those that may hold the sought values, none of which is NULL. Nothing if a scan would be as
  // quick.
  std::optional<Bitmap> LookUp(const Fragment& fragment, const Field& field,
                               const ValueFilter& sought) const;
  std::vector<FragmentRows> Locate(const Snapshot& snapshot, const RowIdSet& ids) const;
  std::map<FieldId, RowIdSet> FailedRows(const Snapshot& snapshot) const;

  // On remote storage, these start fetching what will soon be read, in few requests.
  bool IsRemote() const { return files_.IsRemote(); }
  void PrefetchFooters(const Fragment& fragment, const Fields& fields) const;
  void Prefetch(const Fragment& fragment, const Fields& fields, const Bitmap& positions) const;
  void Prefetch(const Fragment& fragment, const Fields& fields, Span span,
                const Indices* offsets) const;

 private:
  ArrayPtr ReadStored(const DataFile& file, const Field& field, Span rows,
                      const Indices* offsets) const;
  ArrayPtr ReadBase(const Fragment& fragment, const Field& field, Span span,
                    const Indices* offsets) const;
  ArrayPtr ReadPatched(const Fragment& fragment, const Field& field, Span span,
                       const Indices* offsets) const;

  FileReader& files_;
  Widener widen_;
};

// Reads given rows of a snapshot in a given order. All must be live there.
class RowGather {
 public:
  RowGather(const CellReader& reader, const Snapshot& snapshot, const std::vector<RowId>& ids);

  ArrayPtr Read(const Field& field) const;

 private:
  const CellReader& reader_;
  std::vector<FragmentRows> rows_;
  Indices order_;  // Empty if the rows are found in the order asked for.
};

}  // namespace upwell
