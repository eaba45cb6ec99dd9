#pragma once

#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>

#include "sql/client.h"
#include "sql/listing.h"

namespace upwell::sql {

// The rows of one statement: those at hand, and perhaps a running query that makes more.
// Thread-safe.
class Cursor {
 public:
  // No rows and no columns.
  explicit Cursor(std::shared_ptr<Client> client);
  Cursor(std::shared_ptr<Client> client, const Listing& listing);
  Cursor(std::shared_ptr<Client> client, const Types& types,
         const dd::vector<dd::Identifier>& names, std::deque<dd::unique_ptr<dd::DataChunk>> chunks);
  Cursor(std::shared_ptr<Client> client, dd::QueryResult& completed);
  // Runs the query as far as its first rows. `keep_alive` is released when the query ends, and
  // `before_fetch` is called ahead of each later step.
  Cursor(std::shared_ptr<Client> client, dd::unique_ptr<dd::QueryResult> submitted,
         std::shared_ptr<void> keep_alive, std::function<void()> before_fetch);

  const std::vector<Column>& columns() const { return columns_; }
  std::optional<int64_t> rows_changed() const { return rows_changed_; }
  const Notices& notices() const { return *notices_; }
  const std::string& command() const { return command_; }
  void SetRowsChanged(int64_t count);
  void SetCommand(std::string command) { command_ = std::move(command); }

  std::vector<Row> NextRows(size_t limit);
  std::vector<TextRow> PeekTextRows(size_t count);
  std::vector<TextRow> NextTextRows();
  std::shared_ptr<arrow::Schema> ArrowSchema();
  std::shared_ptr<arrow::RecordBatch> NextBatch();

  // Waits until no other thread is reading, and keeps them out.
  std::unique_lock<std::recursive_mutex> Lock() { return std::unique_lock(mutex_); }
  std::unique_lock<std::recursive_mutex> TryLock() { return {mutex_, std::try_to_lock}; }

  // Frees the connection by reading the rest of the rows into memory, or as many as fit in
  // `max_bytes`. An error is kept for whoever reads that far.
  void Drain(uint64_t max_bytes = UINT64_MAX);
  // Runs the query to its end for its errors and notices, keeping no rows.
  void Skip();
  void Abandon();

 private:
  void Describe(const Types& types, const dd::vector<dd::Identifier>& names);
  void FetchMore();
  void EndQuery();
  dd::unique_ptr<dd::DataChunk> Next();
  dd::ClientProperties ArrowProperties() const;

  std::shared_ptr<Client> client_;
  std::shared_ptr<Notices> notices_;
  std::vector<Column> columns_;
  Types types_;
  dd::ClientProperties properties_;
  std::optional<int64_t> rows_changed_;
  std::string command_;

  std::recursive_mutex mutex_;
  std::shared_ptr<arrow::Schema> arrow_schema_;
  std::deque<dd::unique_ptr<dd::DataChunk>> chunks_;
  std::exception_ptr failure_;
  std::shared_ptr<void> keep_alive_;
  std::function<void()> before_fetch_;
  std::unique_ptr<dd::QueryResultStream<>> stream_;
};

using CursorPtr = std::shared_ptr<Cursor>;

}  // namespace upwell::sql
