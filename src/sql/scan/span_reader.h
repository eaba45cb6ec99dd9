#pragma once

#include <optional>
#include <vector>

#include "sql/convert/column_view.h"
#include "sql/scan/table_scan.h"
#include "storage/range_filter.h"

namespace upwell::sql {

// One unit of a scan's work.
struct Morsel {
  size_t fragment = 0;
  Span span;
  // If set, the only positions to read, which are live.
  std::optional<Bitmap> only;
};

// The columns and filters of one scan.
struct ScanPlan {
  struct Filter {
    dd::column_t column;
    dd::LogicalType type;
    const dd::ExpressionFilter* expression;
  };

  const TableScan& table;
  std::vector<dd::column_t> outputs;
  std::vector<Filter> filters;

  // What the bounds of some rows say of one filter, or whether they rule out any.
  dd::FilterPropagateResult Judge(dd::ClientContext& context, const Filter& filter,
                                  const Fragment& fragment, Span span) const;
  bool CanSkip(dd::ClientContext& context, const Fragment& fragment, Span span) const;
  // Leaves out virtual columns.
  Fields FieldsOf(const std::vector<dd::column_t>& columns) const;
};

// Filters the rows of one morsel at a time, and hands over those that pass. Other columns are
// decoded only if some do. It belongs to one thread.
class SpanReader {
 public:
  SpanReader(dd::ClientContext& context, const ScanPlan& plan);

  void Open(const Morsel& morsel);
  bool has_rows() const { return row_count_ > 0; }
  // Returns false when the morsel has no more rows.
  bool Next(dd::DataChunk& output);
  // Of the open morsel.
  size_t row_count() const { return row_count_; }
  bool IsDone() const { return next_row_ >= row_count_; }
  // Few enough rows are left that copying them beats passing over the rest.
  bool IsSparse() const { return rows_ && rows_->size() * 4 < morsel_.span.size(); }

 private:
  struct RunningFilter {
    const ScanPlan::Filter* filter;
    // Set if the filter is just that, which has a faster way than the general one.
    std::optional<IntegerRange> range;
    dd::unique_ptr<dd::TableFilterState> state;
    dd::unique_ptr<dd::DataChunk> values;
  };

  // The column at the rows that are left if they are sparse, and otherwise at every row.
  ArrayPtr Read(dd::column_t column) const;
  void RemoveDeleted();
  void GiveNoticeOfMissingCells() const;
  void Apply(RunningFilter& running);
  Indices Evaluate(RunningFilter& running, const ArrayPtr& array, bool at_rows_left) const;
  // Selects the rows left in the vector that starts at `first`, moving `next` past them.
  dd::idx_t SelectWindow(uint32_t first, size_t& next, dd::SelectionVector& selection) const;

  dd::ClientContext& context_;
  const ScanPlan& plan_;
  std::vector<RunningFilter> filters_;

  Morsel morsel_;
  const Fragment* fragment_ = nullptr;
  std::optional<Indices> rows_;  // Offsets into the span. Absent means all.
  std::vector<std::optional<ColumnView>> outputs_;
  size_t next_row_ = 0;
  size_t row_count_ = 0;
};

}  // namespace upwell::sql
