// The part of CellReader that tells remote storage which files' rows will soon be read.

#include <algorithm>

#include "table/cell_reader.h"

namespace upwell {
namespace {

std::vector<const StoredColumn*> ColumnsOf(const DataFile& file, const Fields& fields) {
  std::vector<const StoredColumn*> columns;
  for (const Field* field : fields) {
    if (const StoredColumn* column = file.Find(field->id)) columns.push_back(column);
  }
  return columns;
}

}  // namespace

void CellReader::PrefetchFooters(const Fragment& fragment, const Fields& fields) const {
  auto prefetch = [&](const DataFile& file) {
    if (!ColumnsOf(file, fields).empty()) files_.PrefetchFooter(file);
  };
  prefetch(*fragment.base);
  for (const Overlay& overlay : fragment.overlays) prefetch(*overlay.file);
}

void CellReader::Prefetch(const Fragment& fragment, const Fields& fields,
                          const Bitmap& positions) const {
  if (!IsRemote() || positions.empty()) return;
  Fields showing = fields;
  for (auto overlay = fragment.overlays.rbegin(); overlay != fragment.overlays.rend(); ++overlay) {
    std::vector<const StoredColumn*> columns = ColumnsOf(*overlay->file, showing);
    Bitmap held = columns.empty() ? Bitmap() : overlay->positions & positions;
    if (held.empty()) continue;
    files_.Prefetch(*overlay->file, columns,
                    overlay->file->rows == fragment.rows()
                        ? held
                        : Bitmap::Range(overlay->positions.CountIn(0, held.Min()),
                                        overlay->positions.CountIn(0, held.Max() + 1)));
    if (held.size() < positions.size()) continue;
    std::erase_if(showing, [&](const Field* field) { return overlay->file->Find(field->id); });
  }
  files_.Prefetch(*fragment.base, ColumnsOf(*fragment.base, showing), positions);
}

void CellReader::Prefetch(const Fragment& fragment, const Fields& fields, Span span,
                          const Indices* offsets) const {
  if (!IsRemote()) return;
  Prefetch(fragment, fields,
           offsets == nullptr ? Bitmap::Range(span.begin, span.end)
                              : Bitmap::Of(*offsets).Shifted(span.begin));
}

}  // namespace upwell
