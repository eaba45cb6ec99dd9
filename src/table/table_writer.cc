#include "table/table_writer.h"

#include <arrow/array.h>

#include "table/value_checks.h"

namespace upwell {
namespace {

std::vector<ColumnValues> Label(const Fields& fields, std::vector<std::vector<ArrayPtr>> columns) {
  std::vector<ColumnValues> labelled;
  for (size_t i = 0; i < fields.size(); ++i) {
    const Field& field = *fields[i];
    for (const ArrayPtr& chunk : columns[i]) CheckValues(field, *chunk);
    labelled.push_back({field.id, field.TypeRevision(), field.name, std::move(columns[i])});
  }
  return labelled;
}

// Records the ids as a range if they are one, and otherwise as columns.
void StoreIds(const std::vector<RowId>& ids, Fragment& fragment,
              std::vector<ColumnValues>& columns) {
  bool is_sorted = std::ranges::is_sorted(ids);
  if (is_sorted && ids.back() - ids.front() + 1 == ids.size() &&
      RowIdSet::FitRange(ids.front(), ids.size()) == ids.front()) {
    fragment.first_row_id = ids.front();
    return;
  }
  ArrayPtr id_array = Int64Array(ids);
  columns.push_back({kRowIdField, 0, "__upwell_row_id", {id_array}});
  if (is_sorted) return;
  Indices order = SortedOrder(ids);
  columns.push_back({kSortedIdField, 0, "__upwell_sorted_id", {Take(id_array, order)}});
  columns.push_back({kSortedPositionField,
                     0,
                     "__upwell_sorted_position",
                     {Int64Array(std::vector<uint64_t>(order.begin(), order.end()))}});
}

// The indices of those offsets into the span whose positions are in the set.
Bitmap IndicesIn(const Bitmap& positions, Span span, const Indices& offsets) {
  uint64_t count = positions.CountIn(span.begin, span.end);
  if (count == span.size()) return Bitmap::Range(0, offsets.size());
  Indices indices;
  for (uint32_t i = 0; count > 0 && i < offsets.size(); ++i) {
    if (positions.Contains(span.begin + offsets[i])) indices.push_back(i);
  }
  return Bitmap::Of(indices);
}

}  // namespace

Overlay TableFiles::WriteOverlay(const Bitmap& positions, const Fields& fields,
                                 std::vector<std::vector<ArrayPtr>> columns) const {
  return {positions, writer.Write(table, Label(fields, std::move(columns)))};
}

RowBatch ReadWholeRows(const CellReader& reader, const Fragment& fragment, const Fields& fields,
                       Span span, const Indices& offsets,
                       const std::map<FieldId, ArrayPtr>& given) {
  const Indices* subset = offsets.size() == span.size() ? nullptr : &offsets;
  if (reader.IsRemote()) {
    Fields unread = fields;
    std::erase_if(unread, [&](const Field* field) { return given.contains(field->id); });
    reader.Prefetch(fragment, unread, span, subset);
  }
  RowBatch rows;
  for (const Field* field : fields) {
    auto found = given.find(field->id);
    rows.columns.push_back(found != given.end()
                               ? found->second
                               : WithoutDictionary(reader.Read(fragment, *field, span, subset)));
  }
  if (!fragment.IsProvisional()) rows.ids = reader.ReadIds(fragment, span, subset);
  for (const auto& [field, states] : fragment.cells) {
    rows.cells[field] = {IndicesIn(states.fresh, span, offsets),
                         IndicesIn(states.failed, span, offsets)};
  }
  return rows;
}

void FragmentWriter::Add(RowBatch rows) {
  int64_t count = rows.columns.front()->length();
  if (count == 0) return;
  filling_.columns.resize(fields_.size());
  for (size_t i = 0; i < fields_.size(); ++i) filling_.columns[i].push_back(rows.columns[i]);
  filling_.ids.insert(filling_.ids.end(), rows.ids.begin(), rows.ids.end());
  for (const auto& [field, states] : rows.cells) {
    if (states.empty()) continue;
    auto first = static_cast<int64_t>(filling_.rows);
    filling_.cells[field].fresh |= states.fresh.Shifted(first);
    filling_.cells[field].failed |= states.failed.Shifted(first);
  }
  filling_.rows += count;
  filling_.bytes += ByteSize(rows.columns);
  if (filling_.rows < kFragmentRows && filling_.bytes < kFragmentBytes) return;

  // The fragments being filled and encoded may take a quarter of the memory limit.
  double affordable = files_.store.Known().settings().Number("memory_limit") / 4 / kFragmentBytes;
  if (affordable < 2) {
    while (!writing_.empty()) AwaitOldest();
    return written_.push_back(Write(std::exchange(filling_, {})));
  }
  auto limit =
      std::min<size_t>(static_cast<size_t>(affordable) - 1, files_.store.threads().limit());
  while (writing_.size() >= limit) AwaitOldest();
  writing_.push_back(
      std::async(std::launch::async, &FragmentWriter::Write, this, std::exchange(filling_, {})));
}

void FragmentWriter::AddLiveRows(const Fragment& fragment,
                                 const std::function<void()>& between_spans) {
  Bitmap live = fragment.Live();
  for (Span span : fragment.Spans(fields_)) {
    if (between_spans) between_spans();
    Indices offsets = live.OffsetsIn(span.begin, span.end);
    if (!offsets.empty())
      Add(ReadWholeRows(files_.store.reader(), fragment, fields_, span, offsets));
  }
}

std::vector<FragmentPtr> FragmentWriter::Finish() {
  FragmentPtr last = filling_.rows > 0 ? Write(std::exchange(filling_, {})) : nullptr;
  while (!writing_.empty()) AwaitOldest();
  if (last) written_.push_back(last);
  return std::exchange(written_, {});
}

FragmentPtr FragmentWriter::Write(Filling filling) const {
  auto fragment = std::make_shared<Fragment>();
  std::vector<ColumnValues> columns = Label(fields_, std::move(filling.columns));
  if (!filling.ids.empty()) StoreIds(filling.ids, *fragment, columns);
  fragment->base = files_.writer.Write(files_.table, std::move(columns));
  fragment->cells = std::move(filling.cells);
  return fragment;
}

void FragmentWriter::AwaitOldest() {
  std::future<FragmentPtr> oldest = std::move(writing_.front());
  writing_.pop_front();
  written_.push_back(oldest.get());
}

}  // namespace upwell
