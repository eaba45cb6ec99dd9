#include <arrow/record_batch.h>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "cli/formats.h"
#include "cli/interrupt.h"
#include "cli/text.h"

namespace upwell::cli {
namespace {

// Columns are sized for this many rows. A wider cell further down sticks out.
constexpr size_t kMeasuredRows = 10'000;
// Columns are left out before any is made narrower than this.
constexpr size_t kMinElidedWidth = 20;
constexpr size_t kBorderWidth = 3;
// So few rows are turned on their side sooner than lose columns.
constexpr size_t kMaxRecords = 5;

using Cells = std::vector<std::string>;

bool IsNumber(std::string_view type) {
  constexpr std::array<std::string_view, 13> kTypes = {
      "TINYINT",  "SMALLINT", "INTEGER",  "BIGINT", "HUGEINT", "UTINYINT", "USMALLINT",
      "UINTEGER", "UBIGINT",  "UHUGEINT", "FLOAT",  "DOUBLE",  "BIGNUM"};
  return std::ranges::count(kTypes, type) > 0 ||
         (type.starts_with("DECIMAL") && type.ends_with(')'));
}

// Reads until it has at least `count` rows, or there are no more.
std::vector<Cells> ReadRows(Result& result, size_t count) {
  std::vector<Cells> rows;
  while (rows.size() < count) {
    const std::vector<TextRow> batch = result.NextTextRows();
    if (batch.empty()) break;
    for (const TextRow& row : batch) {
      Cells& cells = rows.emplace_back();
      for (const auto& cell : row) cells.push_back(cell ? Escape(*cell) : "NULL");
    }
  }
  return rows;
}

// Far quicker than spelling them.
int64_t CountUnreadRows(Result& result) {
  int64_t count = 0;
  while (const auto batch = result.NextBatch()) {
    ThrowIfInterrupted();
    count += batch->num_rows();
  }
  return count;
}

class Grid {
 public:
  Grid(const std::vector<Column>& columns, const std::vector<Cells>& rows, size_t max_width)
      : may_elide_(max_width > 0) {
    for (const Column& column : columns) {
      names_.push_back(Escape(column.name));
      is_number_.push_back(IsNumber(column.type));
      widths_.push_back(Width(names_.back()));
    }
    for (const Cells& row : rows) {
      for (size_t i = 0; i < row.size(); ++i) widths_[i] = std::max(widths_[i], Width(row[i]));
    }
    if (may_elide_) Fit(max_width);
  }

  size_t shown_columns() const { return widths_.size(); }

  std::string Header() const { return Rule("┌", "┬", "┐") + Line(names_) + Rule("├", "┼", "┤"); }
  std::string Bottom() const { return Rule("└", "┴", "┘"); }

  std::string Line(const Cells& cells) const {
    std::string line;
    for (size_t i = 0; i < widths_.size(); ++i) {
      const std::string text = may_elide_ ? Elide(cells[i], widths_[i]) : cells[i];
      const std::string padding(widths_[i] - std::min(widths_[i], Width(text)), ' ');
      line.append("│ ").append(is_number_[i] ? padding + text : text + padding).append(" ");
    }
    return line + "│\n";
  }

 private:
  // A number cut short would read as another number.
  size_t CappedWidth(size_t column, size_t cap) const {
    return is_number_[column] ? widths_[column] : std::min(widths_[column], cap);
  }

  size_t TotalWidth(size_t cap) const {
    size_t total = 1;
    for (size_t i = 0; i < widths_.size(); ++i) total += CappedWidth(i, cap) + kBorderWidth;
    return total;
  }

  void Fit(size_t max_width) {
    while (widths_.size() > 1 && TotalWidth(kMinElidedWidth) > max_width) widths_.pop_back();
    size_t cap = std::min(max_width, std::ranges::max(widths_));
    while (cap > kMinElidedWidth && TotalWidth(cap) > max_width) --cap;
    for (size_t i = 0; i < widths_.size(); ++i) widths_[i] = CappedWidth(i, cap);
  }

  std::string Rule(std::string_view left, std::string_view middle, std::string_view right) const {
    std::string rule;
    for (const size_t width : widths_) {
      rule.append(rule.empty() ? left : middle).append(Repeat("─", width + 2));
    }
    return rule.append(right) + "\n";
  }

  bool may_elide_;
  Cells names_;
  std::vector<bool> is_number_;
  std::vector<size_t> widths_;
};

std::string Footer(int64_t shown_rows, int64_t rows, int64_t shown_columns, int64_t columns) {
  std::string footer = FormatCount(rows, "row");
  if (shown_rows < rows) footer = FormatNumber(shown_rows) + " of " + footer + " (.rows 0 for all)";
  if (shown_columns < columns) {
    footer += ", " + FormatNumber(shown_columns) + " of " + FormatCount(columns, "column") +
              " (.width 0 for all)";
  }
  return footer + "\n";
}

// Each row as a list of names and values.
std::string Records(const std::vector<Column>& columns, const std::vector<Cells>& rows,
                    size_t max_width) {
  std::vector<Cells> pairs;
  for (const Cells& row : rows) {
    if (!pairs.empty()) pairs.push_back({"", ""});
    for (size_t i = 0; i < row.size(); ++i) pairs.push_back({Escape(columns[i].name), row[i]});
  }
  const Grid grid({{.name = "column"}, {.name = "value"}}, pairs,
                  std::max(max_width, 2 * (kMinElidedWidth + kBorderWidth) + 1));
  std::string out = grid.Header();
  for (const Cells& pair : pairs) out += grid.Line(pair);
  return out + grid.Bottom() + FormatCount(std::ssize(rows), "row") + "\n";
}

// A plan is a drawing already.
bool IsPlan(const std::vector<Column>& columns) {
  return columns.size() == 2 && columns[0].name == "explain_key" &&
         columns[1].name == "explain_value";
}

void WritePlan(Result& result, const Sink& sink) {
  for (std::vector<TextRow> rows; !(rows = result.NextTextRows()).empty();) {
    for (const TextRow& row : rows) {
      const std::string plan = EscapeLines(row[1].value_or(""));
      sink(plan.ends_with('\n') ? plan : plan + "\n");
    }
  }
}

}  // namespace

void WriteTable(Result& result, const TableLimits& limits, const Sink& sink) {
  if (IsPlan(result.columns())) {
    WritePlan(result, sink);
    return;
  }
  std::vector<Cells> rows = ReadRows(result, limits.rows > 0 ? limits.rows : kMeasuredRows);
  int64_t hidden_rows = 0;
  if (limits.rows > 0 && rows.size() >= limits.rows) {
    hidden_rows = static_cast<int64_t>(rows.size() - limits.rows) + CountUnreadRows(result);
    rows.resize(limits.rows);
  }

  const Grid grid(result.columns(), rows, limits.width);
  const bool is_short = !rows.empty() && rows.size() <= kMaxRecords && hidden_rows == 0;
  if (is_short && grid.shown_columns() < result.columns().size()) {
    sink(Records(result.columns(), rows, limits.width));
    return;
  }

  std::string out = grid.Header();
  int64_t shown_rows = 0;
  for (; !rows.empty(); rows = ReadRows(result, 1)) {
    for (const Cells& row : rows) out += grid.Line(row);
    shown_rows += std::ssize(rows);
    sink(out);
    out.clear();
  }
  if (hidden_rows > 0) out += grid.Line(Cells(grid.shown_columns(), "…"));
  sink(out + grid.Bottom() +
       Footer(shown_rows, shown_rows + hidden_rows, static_cast<int64_t>(grid.shown_columns()),
              std::ssize(result.columns())));
}

}  // namespace upwell::cli
