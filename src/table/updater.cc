#include "table/updater.h"

#include <arrow/array.h>

namespace upwell {
namespace {

constexpr int64_t kBufferBytes = 128 << 20;
// Whole rows cost little more to write than this share of them, and scans need not patch them.
constexpr double kShareForWholeRows = 0.75;

double EstimateBytes(const Snapshot& table, const Field& field) {
  if (int width = ByteWidth(*field.type.arrow); width > 0) return width;
  if (table.fragments.empty()) return 1;
  const Fragment& sample = *table.fragments.front();
  const DataFile* file = sample.base.get();
  for (const Overlay& overlay : sample.overlays) {
    if (file->Find(field.id) == nullptr) file = overlay.file.get();
  }
  const StoredColumn* column = file->Find(field.id);
  return column == nullptr ? 1 : static_cast<double>(column->decoded_bytes) / file->rows;
}

}  // namespace

UpdateMode ChooseUpdateMode(std::string_view setting, const Snapshot& table,
                            const Fields& assigned) {
  if (setting != "auto") return setting == "rows" ? UpdateMode::kRows : UpdateMode::kCells;
  // One column is cheapest as an overlay, however wide: its rows keep their place and their order.
  if (assigned.size() == 1) return UpdateMode::kCells;
  double assigned_bytes = 0;
  double row_bytes = 0;
  for (const Field* field : assigned) assigned_bytes += EstimateBytes(table, *field);
  for (const Field& field : table.schema->fields) row_bytes += EstimateBytes(table, field);
  return assigned_bytes >= kShareForWholeRows * row_bytes ? UpdateMode::kRows : UpdateMode::kCells;
}

Updater::Updater(TableFiles files, SnapshotPtr snapshot, Fields assigned, UpdateMode mode)
    : files_(files),
      snapshot_(std::move(snapshot)),
      assigned_(std::move(assigned)),
      mode_(mode),
      moved_rows_(files, snapshot_->schema->All()) {}

void Updater::Add(std::span<const Address> addresses, const Batch& values) {
  if (addresses.empty()) return;
  size_t first = FragmentOf(addresses.front());
  if (first == FragmentOf(addresses.back()) && std::ranges::is_sorted(addresses)) {
    return AddPiece(first, {Indices(addresses.begin(), addresses.end()), values});
  }
  std::map<size_t, Indices> rows_by_fragment;
  for (uint32_t row : SortedOrder(addresses)) {
    rows_by_fragment[FragmentOf(addresses[row])].push_back(row);
  }
  for (const auto& [fragment, rows] : rows_by_fragment) {
    Piece piece{{}, Take(values, rows)};
    for (uint32_t row : rows) piece.positions.push_back(PositionOf(addresses[row]));
    AddPiece(fragment, std::move(piece));
  }
}

void Updater::AddPiece(size_t fragment, Piece piece) {
  int64_t bytes = ByteSize(piece.values) + static_cast<int64_t>(piece.positions.size()) * 4;
  std::unique_lock lock(mutex_);
  auto buffer = buffers_.try_emplace(fragment).first;
  buffer->second.rows += piece.positions.size();
  buffer->second.bytes += bytes;
  buffer->second.pieces.push_back(std::move(piece));
  buffered_bytes_ += bytes;
  if (buffer->second.rows < snapshot_->fragments[fragment]->LiveCount()) {
    if (buffered_bytes_ <= kBufferBytes) return;
    buffer = std::ranges::max_element(buffers_, {}, [](auto& held) { return held.second.bytes; });
  }
  auto full = buffers_.extract(buffer);
  buffered_bytes_ -= full.mapped().bytes;
  lock.unlock();
  Write(full.key(), std::move(full.mapped()));
}

std::vector<Updater::Piece> Updater::InOrder(std::vector<Piece> pieces) {
  std::ranges::sort(pieces, {}, [](const Piece& piece) { return piece.positions.front(); });
  auto overlap = [](const Piece& a, const Piece& b) {
    return a.positions.back() > b.positions.front();
  };
  if (std::ranges::adjacent_find(pieces, overlap) == pieces.end()) return pieces;

  std::vector<uint64_t> positions;
  for (const Piece& piece : pieces) {
    positions.insert(positions.end(), piece.positions.begin(), piece.positions.end());
  }
  Indices order = SortedOrder(positions);
  Piece whole;
  for (uint32_t row : order) whole.positions.push_back(positions[row]);
  for (size_t column = 0; column < pieces.front().values.size(); ++column) {
    std::vector<ArrayPtr> chunks;
    chunks.reserve(pieces.size());
    for (Piece& piece : pieces) chunks.push_back(std::move(piece.values[column]));
    whole.values.push_back(Take(Combine(chunks), order));
  }
  return {std::move(whole)};
}

void Updater::Write(size_t fragment_index, Buffer buffer) {
  const Fragment& fragment = *snapshot_->fragments[fragment_index];
  std::vector<Piece> pieces = InOrder(std::move(buffer.pieces));
  Outcome outcome{.fragment = fragment.id()};
  for (const Piece& piece : pieces) outcome.positions |= Bitmap::Of(piece.positions);

  // Rows that this transaction inserted have no lasting ids to record or to move under.
  if (!fragment.IsProvisional()) {
    outcome.rows = files_.store.reader().IdsOf(fragment, outcome.positions);
  }
  for (size_t column = 0; column < assigned_.size(); ++column) {
    const Field& field = *assigned_[column];
    bool must_be_exact = !outcome.rows.empty() && !snapshot_->schema->Dependants(field.id).empty();
    outcome.changed.push_back(must_be_exact ? FindChanged(fragment, field, pieces, column)
                                            : outcome.rows);
  }

  if (mode_ == UpdateMode::kRows && !fragment.IsProvisional()) {
    MoveRows(fragment, pieces);
  } else {
    std::vector<std::vector<ArrayPtr>> columns(assigned_.size());
    for (const Piece& piece : pieces) {
      for (size_t i = 0; i < columns.size(); ++i) columns[i].push_back(piece.values[i]);
    }
    outcome.overlay = files_.WriteOverlay(outcome.positions, assigned_, std::move(columns));
  }
  std::scoped_lock lock(mutex_);
  outcomes_.push_back(std::move(outcome));
}

RowIdSet Updater::FindChanged(const Fragment& fragment, const Field& field,
                              const std::vector<Piece>& pieces, size_t column) const {
  const CellReader& reader = files_.store.reader();
  Indices changed;
  for (const Piece& piece : pieces) {
    ArrayPtr old_values = reader.Read(fragment, field, Bitmap::Of(piece.positions));
    for (uint32_t row : Differences(old_values, piece.values[column])) {
      changed.push_back(piece.positions[row]);
    }
  }
  return reader.IdsOf(fragment, Bitmap::Of(changed));
}

void Updater::MoveRows(const Fragment& fragment, const std::vector<Piece>& pieces) {
  Fields all = snapshot_->schema->All();
  std::vector<Span> spans = fragment.Spans(all);
  for (const Piece& piece : pieces) {
    for (size_t row = 0; row < piece.positions.size();) {
      Span span = spans[piece.positions[row] / spans.front().size()];
      Indices offsets;
      auto first = static_cast<int64_t>(row);
      for (; row < piece.positions.size() && piece.positions[row] < span.end; ++row) {
        offsets.push_back(piece.positions[row] - span.begin);
      }
      std::map<FieldId, ArrayPtr> given;
      for (size_t i = 0; i < assigned_.size(); ++i) {
        given[assigned_[i]->id] = piece.values[i]->Slice(first, static_cast<int64_t>(row) - first);
      }
      RowBatch rows = ReadWholeRows(files_.store.reader(), fragment, all, span, offsets, given);
      std::scoped_lock lock(moved_rows_mutex_);
      moved_rows_.Add(std::move(rows));
    }
  }
}

void Updater::Finish(Draft& draft) {
  std::vector<std::pair<size_t, Buffer>> rest(std::make_move_iterator(buffers_.begin()),
                                              std::make_move_iterator(buffers_.end()));
  auto write = [&](size_t i) { Write(rest[i].first, std::move(rest[i].second)); };
  if (mode_ == UpdateMode::kRows) {
    // In turn, so that the moved rows keep their order.
    for (size_t i = 0; i < rest.size(); ++i) write(i);
  } else {
    files_.store.threads().ForEach(rest.size(), write);
  }

  draft.Place(moved_rows_.Finish());
  RowIdSet rows;
  std::vector<RowIdSet> changed(assigned_.size());
  for (const Outcome& outcome : outcomes_) {
    if (outcome.overlay) {
      draft.Attach(outcome.fragment, *outcome.overlay);
    } else {
      draft.Remove(outcome.fragment, outcome.positions);
    }
    rows |= outcome.rows;
    for (size_t i = 0; i < changed.size(); ++i) changed[i] |= outcome.changed[i];
  }
  draft.NoteAssigned(rows);
  for (size_t i = 0; i < changed.size(); ++i) draft.NoteChanged(assigned_[i]->id, changed[i]);
}

}  // namespace upwell
