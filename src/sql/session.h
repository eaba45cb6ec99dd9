#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>

#include "jobs/runner.h"
#include "sql/cursor.h"
#include "sql/parse/tokens.h"
#include "upwell/job.h"
#include "upwell/statement.h"

namespace upwell::sql {

class Engine;

// What a Connection is: statements, each inside a transaction.
class Session {
 public:
  Session(std::shared_ptr<Engine> engine, dd::DuckDB& database, std::optional<ObjectId> user,
          bool follows_postgres);
  ~Session();

  // Runs `work` as one statement: inside the open transaction, or else inside one of its own, which
  // then commits. If it throws, nothing that it did remains. Calls may nest, and take turns between
  // threads.
  CursorPtr Statement(const std::function<CursorPtr()>& work);

  // The rest is for use within a statement.
  CursorPtr Run(const std::string& sql, const Parameters& parameters = {});
  // The same, for one of many statements that land together.
  CursorPtr RunWithinTransaction(const std::string& sql, const Parameters& parameters);
  // Parses and authorizes one of DuckDB's statements, and corrects `command` to its kind.
  dd::unique_ptr<dd::SQLStatement> Parse(const std::string& sql, Tokens& tokens,
                                         std::string& command);
  CursorPtr NoRows() const { return std::make_shared<Cursor>(client_); }
  CursorPtr Rows(const Listing& listing) const {
    return std::make_shared<Cursor>(client_, listing);
  }
  CursorPtr Count(int64_t rows_changed) const;

  Engine& engine() const { return *engine_; }
  Client& client() const { return *client_; }
  Transaction& transaction() const { return *transaction_; }
  Monitor& monitor() { return monitor_; }
  void Notice(std::string text) const { client_->statement().notices->Add(std::move(text)); }
  Runner::JobListener job_listener();

  // Throws, naming `what`, inside BEGIN and COMMIT. A batch's transaction is committed instead.
  void RequireNoTransaction(std::string_view what);
  // Throws if the transaction has failed, and the statement would not end it.
  void RequireUsable(const Tokens& tokens) const;
  // Gives up the statement's snapshot, for work that takes its own and must not pin an old one.
  void ReleaseSnapshot();

  // These are for use between statements, and are as Connection describes them.
  bool InTransaction() const { return is_open_ && !is_implicit_; }
  TransactionState transaction_state() const;
  void BeginBatch();
  void EndBatch();
  void FailTransaction();
  std::optional<User> CurrentUser() const;
  void SetProgressHandler(ProgressHandler handler);
  void Interrupt();
  void Close();

 private:
  using NamedSavepoint = std::pair<std::string, Transaction::Work>;

  void Prepare();
  CursorPtr RunInDuckDb(const std::string& sql, Tokens& tokens, std::string& command);
  // Null unless it is SAVEPOINT, RELEASE or ROLLBACK TO.
  CursorPtr RunSavepoint(Tokens& tokens);
  CursorPtr Control(const dd::TransactionInfo& info);
  void End(bool commit);
  void RecoverFromFailure(const std::optional<Transaction::Work>& savepoint);
  void StartMonitor();
  bool ReportProgress();

  std::shared_ptr<Engine> engine_;
  std::shared_ptr<Client> client_;
  Monitor monitor_;
  const std::optional<ObjectId> user_;
  const bool follows_postgres_;
  std::atomic<bool> is_open_ = false;      // The transaction outlasts the statement.
  std::atomic<bool> is_implicit_ = false;  // It was opened by a batch, and not by BEGIN.
  std::atomic<bool> is_failed_ = false;

  std::recursive_mutex mutex_;
  int depth_ = 0;
  bool is_closed_ = false;
  bool is_read_only_ = false;  // BEGIN TRANSACTION READ ONLY.
  bool is_in_batch_ = false;
  std::shared_ptr<Transaction> transaction_;
  std::list<NamedSavepoint> savepoints_;  // Newest first.
  CursorPtr streaming_;
  ProgressHandler on_progress_;
  std::optional<JobId> current_job_;
};

}  // namespace upwell::sql
