#include "upwell/result.h"

#include "sql/cursor.h"
#include "sql/errors.h"

namespace upwell {

using sql::FromDuckDb;

Result::Result(std::shared_ptr<sql::Cursor> cursor) : cursor_(std::move(cursor)) {}

const std::vector<Column>& Result::columns() const { return cursor_->columns(); }

const std::string& Result::command() const { return cursor_->command(); }

std::optional<int64_t> Result::rows_changed() const { return cursor_->rows_changed(); }

std::vector<std::string> Result::notices() const { return cursor_->notices().All(); }

std::vector<Row> Result::NextRows(size_t limit) {
  return FromDuckDb([&] { return cursor_->NextRows(limit); });
}

std::vector<TextRow> Result::PeekTextRows(size_t count) {
  return FromDuckDb([&] { return cursor_->PeekTextRows(count); });
}

std::vector<TextRow> Result::NextTextRows() {
  return FromDuckDb([&] { return cursor_->NextTextRows(); });
}

std::vector<Row> Result::AllRows() {
  std::vector<Row> all;
  for (std::vector<Row> rows = NextRows(); !rows.empty(); rows = NextRows()) {
    std::ranges::move(rows, std::back_inserter(all));
  }
  return all;
}

std::shared_ptr<arrow::Schema> Result::ArrowSchema() const {
  return FromDuckDb([&] { return cursor_->ArrowSchema(); });
}

std::shared_ptr<arrow::RecordBatch> Result::NextBatch() {
  return FromDuckDb([&] { return cursor_->NextBatch(); });
}

}  // namespace upwell
