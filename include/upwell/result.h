#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "upwell/value.h"

namespace arrow {
class RecordBatch;
class Schema;
}  // namespace arrow

namespace upwell {

namespace sql {
class Cursor;
}

// The rows of one statement, read once, through any mix of the Next calls. A query's rows are
// produced as they are read, so these calls can throw the query's errors. If the connection runs
// another statement or closes first, the unread rows are kept in memory for this object.
// Use it from one thread at a time.
class Result {
 public:
  explicit Result(std::shared_ptr<sql::Cursor> cursor);

  // Empty for a statement that returns nothing, such as DROP TABLE.
  const std::vector<Column>& columns() const;
  // The kind of statement, as in a PostgreSQL command tag without its count: SELECT, INSERT, CREATE
  // TABLE, COMMIT. It is ROLLBACK for the COMMIT of a failed transaction, and empty for no
  // statement.
  const std::string& command() const;
  // Set for a statement that writes rows, whose one result row holds the same count.
  std::optional<int64_t> rows_changed() const;
  // Things the user should know that are not errors. Complete once the rows have been read.
  std::vector<std::string> notices() const;

  // The next few rows, `limit` at most, or none at the end.
  std::vector<Row> NextRows(size_t limit = SIZE_MAX);
  // The same, with each value spelled as a cast to VARCHAR spells it.
  std::vector<TextRow> NextTextRows();
  // The next `count` rows, or as many as remain, left in place to be read again.
  std::vector<TextRow> PeekTextRows(size_t count);
  std::vector<Row> AllRows();

  std::shared_ptr<arrow::Schema> ArrowSchema() const;
  // The next batch, or null at the end.
  std::shared_ptr<arrow::RecordBatch> NextBatch();

 private:
  std::shared_ptr<sql::Cursor> cursor_;
};

}  // namespace upwell
