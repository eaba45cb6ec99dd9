#include "table/row_finder.h"

#include <arrow/array.h>

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

namespace upwell {
namespace {

constexpr size_t kProbes = 2;
// With no more candidates than this in a span, another probe costs more than it saves.
constexpr size_t kFewCandidates = 256;
constexpr uint64_t kCheckedAtOnce = 2048;

// How well a column tells rows apart for what it costs to read, from its bounds and encoding.
double Merit(const Snapshot& table, const Field& field) {
  const Fragment& sample = **std::ranges::max_element(table.fragments, {}, &Fragment::rows);
  const StoredColumn& column = *sample.base->Find(field.id);
  double rows = sample.rows();
  double width = std::max(8.0, static_cast<double>(column.decoded_bytes) / rows);
  double distinct = rows / 2;
  if (const auto* min = std::get_if<int64_t>(&column.bounds.min)) {
    distinct = std::min(rows, static_cast<double>(std::get<int64_t>(column.bounds.max)) -
                                  static_cast<double>(*min));
  } else if (column.is_dictionary || field.type.arrow->id() == arrow::Type::BOOL) {
    distinct = 2;
  }
  return column.bounds.has_value ? distinct / width : 0;
}

}  // namespace

RowFinder::RowFinder(const CellReader& reader, SnapshotPtr table, Fields fields)
    : reader_(reader), table_(std::move(table)), fields_(std::move(fields)) {
  if (table_->fragments.empty()) return;
  for (size_t column = 0; column < fields_.size(); ++column) probes_.push_back({column});
  std::ranges::stable_sort(probes_, std::greater(), [&](const Probe& probe) {
    return Merit(*table_, *fields_[probe.column]);
  });
  probes_.resize(std::min(probes_.size(), kProbes));
}

void RowFinder::Seek(const Batch& rows) {
  for (Digest digest : DigestRows(rows, seed_)) sought_.Add(digest, 0);
  for (Probe& probe : probes_) probe.sought.push_back(rows[probe.column]);
}

std::vector<Address> RowFinder::Find() {
  if (missing() == 0) return {};
  std::vector<ValueFilter> filters;
  filters.reserve(probes_.size());
  for (Probe& probe : probes_) filters.emplace_back(std::exchange(probe.sought, {}));
  Search(filters, /*by_bisection=*/true);
  // The second search must not find the same rows again.
  auto rest = std::make_shared<Snapshot>(*table_);
  for (const auto& [index, positions] : ByFragment(found_)) {
    rest->fragments[index] = rest->fragments[index]->Without(positions);
  }
  table_ = std::move(rest);
  Search(filters, /*by_bisection=*/false);
  return std::move(found_);
}

void RowFinder::Search(const std::vector<ValueFilter>& filters, bool by_bisection) {
  // Newest first, since what changed lately tends to change again.
  for (size_t index = table_->fragments.size(); index-- > 0;) {
    const Fragment& fragment = *table_->fragments[index];
    Bitmap candidates;
    for (Span span : fragment.Spans(fields_)) {
      if (missing() == 0) return;
      candidates |=
          Bitmap::Of(Candidates(filters, fragment, span, by_bisection)).Shifted(span.begin);
      if (candidates.size() >= kCheckedAtOnce || span.end == fragment.rows()) {
        Check(index, std::exchange(candidates, {}) - fragment.deleted);
      }
    }
  }
}

Indices RowFinder::Candidates(const std::vector<ValueFilter>& filters, const Fragment& fragment,
                              Span span, bool by_bisection) const {
  auto field = [&](size_t probe) -> const Field& { return *fields_[probes_[probe].column]; };
  for (size_t probe = 0; probe < filters.size(); ++probe) {
    if (!filters[probe].MayMatch(fragment.BoundsOf(field(probe), span))) return {};
  }
  ArrayPtr values = reader_.Read(fragment, field(0), span);
  if (by_bisection) return filters[0].Bisect(values);
  Indices rows = filters[0].Select(values);
  for (size_t probe = 1; probe < filters.size() && rows.size() > kFewCandidates; ++probe) {
    Indices passed = filters[probe].Select(reader_.Read(fragment, field(probe), span, &rows));
    for (uint32_t& row : passed) row = rows[row];
    rows = std::move(passed);
  }
  return rows;
}

void RowFinder::Check(size_t fragment, const Bitmap& positions) {
  if (positions.empty()) return;
  std::vector<Digest> digests =
      DigestRows(reader_.Read(*table_->fragments[fragment], fields_, positions), seed_);
  auto digest = digests.begin();
  for (uint32_t position : positions.Values()) {
    if (sought_.Take(*digest++)) found_.push_back(AddressOf(fragment, position));
  }
}

}  // namespace upwell
