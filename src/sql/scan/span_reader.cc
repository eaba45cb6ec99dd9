#include "sql/scan/span_reader.h"

#include <arrow/array.h>

#include <duckdb/storage/table/column_segment.hpp>
#include <numeric>

#include "sql/scan/statistics.h"
#include "storage/gaps.h"

namespace upwell::sql {
namespace {

constexpr uint32_t kVectorRows = STANDARD_VECTOR_SIZE;
constexpr uint64_t kRowsPerGap = 50;
// Looking a row up among the deleted ones costs about as much as listing this many of them.
constexpr uint64_t kDeletedPerLookup = 8;

bool IsRowId(dd::column_t column) {
  return column == dd::COLUMN_IDENTIFIER_ROW_ID || column == kRowIdColumn ||
         column == kOwnRowIdColumn;
}

ArrayPtr ReadAddresses(const Morsel& morsel, const Indices* offsets) {
  auto count = static_cast<int64_t>(offsets == nullptr ? morsel.span.size() : offsets->size());
  std::shared_ptr<arrow::Buffer> buffer = Allocate(count * 8);
  auto* out = buffer->mutable_data_as<Address>();
  Address first = AddressOf(morsel.fragment, morsel.span.begin);
  if (offsets == nullptr) {
    std::iota(out, out + count, first);
  } else {
    std::ranges::transform(*offsets, out, [&](uint32_t offset) { return first + offset; });
  }
  return std::make_shared<arrow::Int64Array>(count, buffer);
}

ArrayPtr ReadStates(const CellStates& states, Span span, const Indices* offsets) {
  std::shared_ptr<arrow::Buffer> buffer = Allocate(span.size());
  auto* out = buffer->mutable_data_as<CellState>();
  std::fill_n(out, span.size(), CellState::kPending);
  for (uint32_t row : states.fresh.OffsetsIn(span.begin, span.end)) out[row] = CellState::kFresh;
  for (uint32_t row : states.failed.OffsetsIn(span.begin, span.end)) out[row] = CellState::kFailed;
  ArrayPtr all = std::make_shared<arrow::UInt8Array>(span.size(), buffer);
  return offsets == nullptr ? all : Take(all, *offsets);
}

// Narrows the range to what the condition allows. False if it is more than comparisons with
// constants.
bool Narrow(const dd::Expression& condition, const dd::LogicalType& type, IntegerRange& range) {
  using enum dd::ExpressionType;
  if (condition.GetExpressionType() == CONJUNCTION_AND) {
    return std::ranges::all_of(
        condition.Cast<dd::BoundConjunctionExpression>().GetChildren(),
        [&](const ExpressionPtr& part) { return Narrow(*part, type, range); });
  }
  dd::ExpressionType comparison = condition.GetExpressionType();
  bool has_min = comparison == COMPARE_GREATERTHAN || comparison == COMPARE_GREATERTHANOREQUALTO;
  bool has_max = comparison == COMPARE_LESSTHAN || comparison == COMPARE_LESSTHANOREQUALTO;
  if (!has_min && !has_max && comparison != COMPARE_EQUAL) return false;
  auto constant = dd::ExpressionFilter::TryGetColumnConstantComparison(
      condition.Cast<dd::BoundFunctionExpression>(), comparison);
  if (!constant || constant->GetValue().IsNull() || constant->GetValue().type() != type)
    return false;
  int64_t limit = type.InternalType() == dd::PhysicalType::INT32
                      ? constant->GetValue().GetValueUnsafe<int32_t>()
                      : constant->GetValue().GetValueUnsafe<int64_t>();
  if (limit == INT64_MIN || limit == INT64_MAX) return false;
  // `comparison` now has the column on its left.
  if (comparison != COMPARE_LESSTHAN && comparison != COMPARE_LESSTHANOREQUALTO) {
    range.min = std::max(range.min, comparison == COMPARE_GREATERTHAN ? limit + 1 : limit);
  }
  if (comparison != COMPARE_GREATERTHAN && comparison != COMPARE_GREATERTHANOREQUALTO) {
    range.max = std::min(range.max, comparison == COMPARE_LESSTHAN ? limit - 1 : limit);
  }
  return true;
}

std::optional<IntegerRange> AsRange(const ScanPlan::Filter& filter) {
  dd::PhysicalType physical = filter.type.InternalType();
  bool is_integer = (physical == dd::PhysicalType::INT32 || physical == dd::PhysicalType::INT64) &&
                    filter.type.id() != dd::LogicalTypeId::TIME_TZ;
  IntegerRange range;
  return is_integer && Narrow(*filter.expression->expr, filter.type, range) ? std::optional(range)
                                                                            : std::nullopt;
}

}  // namespace

dd::FilterPropagateResult ScanPlan::Judge(dd::ClientContext& context, const Filter& filter,
                                          const Fragment& fragment, Span span) const {
  Bounds bounds = Bounds::Unknown();
  if (!dd::IsVirtualColumn(filter.column)) {
    bounds = fragment.BoundsOf(*table.entry.fields()[filter.column], span);
  } else if (IsRowId(filter.column) && fragment.first_row_id) {
    auto first = static_cast<int64_t>(*fragment.first_row_id);
    bounds = {false, true, first + span.begin, first + span.end - 1};
  }
  return filter.expression->CheckStatistics(context, ToStatistics(bounds, filter.type));
}

Fields ScanPlan::FieldsOf(const std::vector<dd::column_t>& columns) const {
  Fields fields;
  for (dd::column_t column : columns) {
    if (!dd::IsVirtualColumn(column)) fields.push_back(table.entry.fields()[column]);
  }
  return fields;
}

bool ScanPlan::CanSkip(dd::ClientContext& context, const Fragment& fragment, Span span) const {
  return std::ranges::any_of(filters, [&](const Filter& filter) {
    dd::FilterPropagateResult verdict = Judge(context, filter, fragment, span);
    return verdict == dd::FilterPropagateResult::FILTER_ALWAYS_FALSE ||
           verdict == dd::FilterPropagateResult::FILTER_FALSE_OR_NULL;
  });
}

SpanReader::SpanReader(dd::ClientContext& context, const ScanPlan& plan)
    : context_(context), plan_(plan) {
  for (const ScanPlan::Filter& filter : plan.filters) {
    // Such a filter is only a hint for skipping.
    if (dd::ExpressionFilter::IsRootNonSelectivityOptionalFilter(*filter.expression)) continue;
    RunningFilter& running = filters_.emplace_back(RunningFilter{&filter, AsRange(filter)});
    if (running.range) continue;
    running.state = dd::TableFilterState::Initialize(context, *filter.expression);
    running.values = dd::make_uniq<dd::DataChunk>();
    running.values->Initialize(context, {filter.type});
  }
  // The cheapest go first, and one that can fail sees only the rows that the others let through.
  std::ranges::stable_sort(filters_, {}, [](const RunningFilter& running) {
    return running.range ? 0 : running.state->can_throw ? 2 : 1;
  });
}

void SpanReader::Open(const Morsel& morsel) {
  morsel_ = morsel;
  fragment_ = plan_.table.snapshot->fragments[morsel.fragment].get();
  Span span = morsel.span;
  rows_.reset();
  outputs_.clear();
  next_row_ = row_count_ = 0;
  // Asked again, because the limit of a running top-N tightens its filter.
  if (!morsel.only && plan_.CanSkip(context_, *fragment_, span)) return;
  if (morsel.only) rows_ = morsel.only->OffsetsIn(span.begin, span.end);
  uint64_t deleted_count = rows_ ? 0 : fragment_->deleted.CountIn(span.begin, span.end);
  bool has_deleted = deleted_count > 0;
  for (RunningFilter& running : filters_) {
    // A range cannot fail on a deleted row, and usually leaves far fewer rows to look up.
    if (!running.range && std::exchange(has_deleted, false)) RemoveDeleted();
    if (rows_ && rows_->empty()) return;
    if (morsel.only || plan_.Judge(context_, *running.filter, *fragment_, span) !=
                           dd::FilterPropagateResult::FILTER_ALWAYS_TRUE) {
      Apply(running);
    }
  }
  // Closing a few gaps costs less than a selection, which slows all that DuckDB does with the rows.
  bool has_few_gaps = has_deleted && !rows_ && deleted_count * kRowsPerGap < span.size();
  if (has_deleted && !has_few_gaps) RemoveDeleted();
  if (rows_ && rows_->empty()) return;
  GiveNoticeOfMissingCells();
  if (const CellReader& reader = plan_.table.reader; reader.IsRemote()) {
    reader.Prefetch(*fragment_, plan_.FieldsOf(plan_.outputs), span,
                    IsSparse() ? &*rows_ : nullptr);
  }
  Batch columns;
  for (dd::column_t column : plan_.outputs)
    columns.push_back(column == dd::COLUMN_IDENTIFIER_EMPTY ? nullptr : Read(column));
  Indices gaps;
  if (has_few_gaps && std::ranges::all_of(columns, [](const ArrayPtr& values) {
        return !values || CanCloseGaps(*values);
      })) {
    gaps = fragment_->deleted.OffsetsIn(span.begin, span.end);
  } else if (has_few_gaps) {
    RemoveDeleted();
  }
  row_count_ = rows_ ? rows_->size() : span.size() - gaps.size();
  for (const ArrayPtr& values : columns) {
    outputs_.emplace_back();
    if (values) outputs_.back().emplace(gaps.empty() ? values : CloseGaps(*values, gaps));
  }
}

ArrayPtr SpanReader::Read(dd::column_t column) const {
  const Indices* offsets = rows_ && IsSparse() ? &*rows_ : nullptr;
  const TableScan& table = plan_.table;
  if (!dd::IsVirtualColumn(column)) {
    return table.reader.Read(*fragment_, *table.entry.fields()[column], morsel_.span, offsets);
  }
  if (IsRowId(column)) return Int64Array(table.reader.ReadIds(*fragment_, morsel_.span, offsets));
  if (column == kAddressColumn) return ReadAddresses(morsel_, offsets);
  FieldId field = table.entry.fields().at(column - kFirstStateColumn)->id;
  return ReadStates(fragment_->States(field), morsel_.span, offsets);
}

dd::idx_t SpanReader::SelectWindow(uint32_t first, size_t& next,
                                   dd::SelectionVector& selection) const {
  const Indices& rows = rows_.value();
  auto begin = rows.begin() + static_cast<ptrdiff_t>(next);
  auto end = std::lower_bound(begin, begin + std::min<ptrdiff_t>(kVectorRows, rows.end() - begin),
                              first + kVectorRows);
  selection.Initialize(kVectorRows);
  std::transform(begin, end, selection.data(), [&](uint32_t row) { return row - first; });
  next += end - begin;
  return end - begin;
}

void SpanReader::GiveNoticeOfMissingCells() const {
  for (dd::column_t column : plan_.outputs) {
    const Field* field = plan_.table.UnhandledComputed(column);
    if (field == nullptr || !HasMissingCells(*fragment_, *field, morsel_.span)) continue;
    Bitmap fresh = fragment_->States(field->id).fresh;
    auto is_fresh = [&](uint32_t row) { return fresh.Contains(morsel_.span.begin + row); };
    if (!rows_ || !std::ranges::all_of(*rows_, is_fresh)) plan_.table.GiveNotice(*field);
  }
}

void SpanReader::RemoveDeleted() {
  Span span = morsel_.span;
  const Bitmap& deleted = fragment_->deleted;
  if (rows_ && rows_->size() * kDeletedPerLookup < deleted.CountIn(span.begin, span.end)) {
    std::erase_if(*rows_, [&](uint32_t row) { return deleted.Contains(span.begin + row); });
    return;
  }
  // Without a branch, since scattered deletes would defeat its prediction.
  std::vector<uint8_t> is_live(span.size(), 1);
  for (uint32_t row : deleted.OffsetsIn(span.begin, span.end)) is_live[row] = 0;
  if (rows_) {
    std::erase_if(*rows_, [&](uint32_t row) { return is_live[row] == 0; });
    return;
  }
  Indices& live = rows_.emplace(span.size());
  size_t count = 0;
  for (uint32_t row = 0; row < span.size(); ++row) {
    live[count] = row;
    count += is_live[row];
  }
  live.resize(count);
}

void SpanReader::Apply(RunningFilter& running) {
  ArrayPtr array = Read(running.filter->column);
  Indices passed = running.range ? SelectRange(*array, *running.range)
                                 : Evaluate(running, array, rows_ && !IsSparse());
  if (IsSparse()) {
    for (uint32_t& row : passed) row = (*rows_)[row];
  } else if (rows_ && running.range) {
    Indices both;
    std::ranges::set_intersection(passed, *rows_, std::back_inserter(both));
    passed = std::move(both);
  }
  if (passed.size() < morsel_.span.size()) rows_ = std::move(passed);
}

Indices SpanReader::Evaluate(RunningFilter& running, const ArrayPtr& array,
                             bool at_rows_left) const {
  ColumnView view(array);
  Indices passed;
  size_t next = 0;
  for (uint32_t first = 0; first < array->length(); first += kVectorRows) {
    dd::idx_t count = std::min<int64_t>(kVectorRows, array->length() - first);
    dd::SelectionVector selection;
    dd::idx_t selected = at_rows_left ? SelectWindow(first, next, selection) : count;
    if (selected == 0) continue;
    running.values->Reset();
    view.Show(first, count, running.values->data[0]);
    dd::ColumnSegment::FilterSelection(selection, running.values->data[0], *running.state, count,
                                       selected);
    size_t start = passed.size();
    passed.resize(start + selected);
    for (dd::idx_t i = 0; i < selected; ++i) passed[start + i] = first + selection.get_index(i);
  }
  // A filter with OR gives its rows branch by branch.
  if (!std::ranges::is_sorted(passed)) std::ranges::sort(passed);
  return passed;
}

bool SpanReader::Next(dd::DataChunk& output) {
  if (IsDone()) return false;
  uint32_t first = next_row_;
  dd::idx_t count = std::min<size_t>(kVectorRows, row_count_ - first);
  dd::idx_t selected = count;
  dd::SelectionVector selection;
  if (rows_ && !IsSparse()) {
    first = (*rows_)[next_row_] / kVectorRows * kVectorRows;
    count = std::min(kVectorRows, morsel_.span.size() - first);
    selected = SelectWindow(first, next_row_, selection);
  } else {
    next_row_ += count;
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (std::optional<ColumnView>& view = outputs_[i]) {
      view->Show(first, count, output.data[i]);
    } else {
      output.data[i].Reference(dd::Value::BOOLEAN(true), dd::count_t(count));
    }
  }
  output.SetCardinalityUnsafe(count);
  if (selected < count) output.Slice(selection, selected);
  return true;
}

}  // namespace upwell::sql
