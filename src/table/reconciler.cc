#include "table/reconciler.h"

#include <arrow/array.h>

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

#include "table/compaction.h"

namespace upwell {
namespace {

std::string_view BytesAt(const ArrayPtr& values, int64_t row) {
  return static_cast<const arrow::LargeBinaryArray&>(*values).GetView(row);
}

RowBatch Slice(const RowBatch& rows, int64_t begin, int64_t end) {
  RowBatch part{.ids = {rows.ids.begin() + begin, rows.ids.begin() + end}};
  for (const ArrayPtr& column : rows.columns) {
    part.columns.push_back(column->Slice(begin, end - begin));
  }
  return part;
}

RowBatch Interleave(RowBatch old_rows, const RowBatch& new_rows, size_t key) {
  if (new_rows.ids.empty()) return old_rows;
  RowBatch merged;
  for (size_t i = 0; i < old_rows.columns.size(); ++i) {
    merged.columns.push_back(Combine({old_rows.columns[i], new_rows.columns[i]}));
  }
  Indices order(old_rows.ids.size() + new_rows.ids.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::inplace_merge(order, order.begin() + std::ssize(old_rows.ids), {},
                             [&](uint32_t row) { return BytesAt(merged.columns[key], row); });
  merged.columns = Take(merged.columns, order);
  std::ranges::copy(new_rows.ids, std::back_inserter(old_rows.ids));
  for (uint32_t row : order) merged.ids.push_back(old_rows.ids[row]);
  return merged;
}

}  // namespace

Reconciler::Reconciler(Transaction& transaction, ObjectId table, Fields identity)
    : reader_(transaction.store().reader()),
      files_(transaction.Files(table)),
      table_(transaction.Table(table)),
      draft_(transaction.Edit(table, Operation::kRefresh)),
      identity_(std::move(identity)),
      appended_(files_, table_->schema->All()) {}

void Reconciler::Retire(const std::vector<Address>& addresses) {
  for (const auto& [index, all] : ByFragment(addresses)) {
    const Fragment& fragment = *table_->fragments[index];
    for (const Bitmap& positions : fragment.InSpans(all, identity_)) {
      std::vector<Digest> digests(positions.size());
      if (!identity_.empty())
        digests = DigestRows(reader_.Read(fragment, identity_, positions), seed_);
      auto digest = digests.begin();
      for (uint32_t position : positions.Values())
        retired_.Add(*digest++, AddressOf(index, position));
    }
  }
}

void Reconciler::IdentifyBy(Fields identity) {
  identity_ = std::move(identity);
  Retire(std::exchange(retired_, {}).Remaining());
}

Indices Reconciler::Update(const Fields& fields, const Batch& rows) {
  Batch identities;
  for (const Field* field : identity_) {
    identities.push_back(rows[std::ranges::find(fields, field) - fields.begin()]);
  }
  std::vector<Digest> digests(rows.front()->length());
  if (!identity_.empty() && retired_.size() > 0) digests = DigestRows(identities, seed_);
  Indices homeless;
  std::vector<std::pair<Address, uint32_t>> placed;
  for (uint32_t row = 0; row < digests.size(); ++row) {
    std::optional<Address> place = retired_.Take(digests[row]);
    place ? static_cast<void>(placed.emplace_back(*place, row)) : homeless.push_back(row);
  }
  std::ranges::sort(placed);
  for (auto next = placed.begin(); next != placed.end();) {
    size_t fragment = FragmentOf(next->first);
    Indices positions;
    Indices sources;
    for (; next != placed.end() && FragmentOf(next->first) == fragment; ++next) {
      positions.push_back(PositionOf(next->first));
      sources.push_back(next->second);
    }
    Patch(*table_->fragments[fragment], Bitmap::Of(positions), fields, Take(rows, sources));
  }
  return homeless;
}

void Reconciler::Patch(const Fragment& fragment, const Bitmap& positions, const Fields& fields,
                       const Batch& values) {
  Indices places = positions.Values();
  auto positions_of = [&](Indices rows) {
    for (uint32_t& row : rows) row = places[row];
    return Bitmap::Of(rows);
  };
  Fields changed_fields;
  Batch changed_values;
  Bitmap changed_rows;
  for (size_t i = 0; i < fields.size(); ++i) {
    const Field& field = *fields[i];
    if (std::ranges::count(identity_, &field) > 0) continue;
    Indices rows = Differences(reader_.Read(fragment, field, positions), values[i]);
    if (rows.empty()) continue;
    changed_fields.push_back(&field);
    changed_values.push_back(values[i]);
    changed_rows |= Bitmap::Of(rows);
    if (table_->schema->IsBookkeeping(field)) continue;
    RowIdSet ids = reader_.IdsOf(fragment, positions_of(rows));
    draft_.NoteAssigned(ids);
    draft_.NoteChanged(field.id, ids);
  }
  if (changed_fields.empty()) return;
  Indices rows = changed_rows.Values();
  std::vector<std::vector<ArrayPtr>> columns;
  for (const ArrayPtr& column : Take(changed_values, rows)) columns.push_back({column});
  draft_.Attach(fragment.id(),
                files_.WriteOverlay(positions_of(rows), changed_fields, std::move(columns)));
}

RowBatch Reconciler::Numbered(Batch rows) {
  std::vector<RowId> ids(rows.front()->length());
  std::iota(ids.begin(), ids.end(), draft_.ClaimRowIds(ids.size()));
  return {std::move(rows), std::move(ids)};
}

void Reconciler::Append(Batch rows) { appended_.Add(Numbered(std::move(rows))); }

void Reconciler::InsertInOrder(const Field& key, Batch rows) {
  Finish();
  Fields fields = table_->schema->All();
  size_t key_column = std::ranges::find(fields, &key) - fields.begin();
  RowBatch incoming = Numbered(std::move(rows));
  int64_t next = 0;
  // The end of the incoming rows that sort before the last of these rows.
  auto end_before = [&](const Fragment& fragment, const Bitmap& positions) {
    ArrayPtr last =
        reader_.Read(fragment, key, Bitmap::Range(positions.Max(), positions.Max() + 1));
    return *std::ranges::lower_bound(
        std::views::iota(next, std::ssize(incoming.ids)), BytesAt(last, 0), {},
        [&](int64_t row) { return BytesAt(incoming.columns[key_column], row); });
  };
  for (SnapshotPtr table = draft_.current(); const FragmentPtr& fragment : table->fragments) {
    Bitmap live = fragment->Live();
    if (end_before(*fragment, live) == next) continue;
    FragmentWriter writer(files_, fields);
    for (const Bitmap& positions : fragment->InSpans(live, fields)) {
      RowBatch held{reader_.Read(*fragment, fields, positions),
                    reader_.ReadIds(*fragment, positions)};
      int64_t begin = std::exchange(next, end_before(*fragment, positions));
      writer.Add(Interleave(std::move(held), Slice(incoming, begin, next), key_column));
    }
    SwapFragments(draft_, {fragment}, writer.Finish());
  }
  appended_.Add(Slice(incoming, next, std::ssize(incoming.ids)));
}

void Reconciler::Finish() {
  for (const auto& [index, positions] : ByFragment(std::exchange(retired_, {}).Remaining())) {
    draft_.Delete(table_->fragments[index]->id(), positions);
  }
  draft_.Place(appended_.Finish());
}

void Reconciler::KeepFirst(uint64_t count) {
  for (SnapshotPtr table = draft_.current(); const FragmentPtr& fragment : table->fragments) {
    Bitmap kept = fragment->Live().First(count);
    count -= kept.size();
    if (kept.size() < fragment->LiveCount()) draft_.Delete(fragment->id(), fragment->Live() - kept);
  }
}

}  // namespace upwell
