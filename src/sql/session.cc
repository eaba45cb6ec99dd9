#include "sql/session.h"

#include "sql/engine.h"
#include "sql/errors.h"
#include "sql/parse/adapt.h"
#include "sql/statements/statements.h"

namespace upwell::sql {
namespace {

// How much of an unread result closing keeps for its reader.
constexpr uint64_t kKeptAtCloseBytes = 256 << 20;
constexpr std::chrono::seconds kKeptAtCloseTime{1};

// Whether DuckDB's own transaction holds work, such as rows of a temporary table.
bool HasWorkOutsideUpwell(dd::ClientContext& context) {
  dd::MetaTransaction& transaction = context.ActiveTransaction();
  auto temporary = transaction.TryGetTransaction(*dd::ClientData::Get(context).temporary_objects);
  auto modified = transaction.ModifiedDatabase();
  return (temporary && !temporary->IsReadOnly()) ||
         (modified && modified->GetCatalog().GetCatalogType() != "upwell");
}

}  // namespace

Session::Session(std::shared_ptr<Engine> engine, dd::DuckDB& database)
    : engine_(std::move(engine)), client_(std::make_shared<Client>(*engine_, database)) {}

Session::~Session() { Close(); }

CursorPtr Session::Statement(const std::function<CursorPtr()>& work) {
  std::scoped_lock lock(mutex_);
  if (is_closed_) Refuse("The connection is closed.");
  if (depth_ > 0) return work();
  if (CursorPtr earlier = std::exchange(streaming_, nullptr)) {
    auto reading = earlier->Lock();
    StartMonitor();
    earlier->Drain();
    monitor_.Check();
  }
  StartMonitor();
  current_job_.reset();

  std::optional<Transaction::Work> savepoint;
  ++depth_;
  try {
    CursorPtr cursor = FromDuckDb([&] {
      if (is_explicit_) savepoint = transaction_->Savepoint();
      if (!is_explicit_) transaction_ = std::make_shared<Transaction>(engine_->store());
      client_->BeginStatement(*transaction_, monitor_);
      CursorPtr rows = work();
      if (is_read_only_ && transaction_->HasWrites()) {
        Refuse("Cannot write in a transaction that was begun READ ONLY.");
      }
      if (is_explicit_) transaction_->Tidy();
      if (!is_explicit_ && transaction_ && transaction_->HasWrites()) {
        monitor_.Check();
        transaction_->Commit();
      }
      return rows;
    });
    --depth_;
    if (!is_explicit_) transaction_.reset();
    // The session shares a running query's cursor, so the user's last copy has to end it.
    return {cursor.get(), [cursor](Cursor* /*unused*/) { cursor->Abandon(); }};
  } catch (...) {
    --depth_;
    RecoverFromFailure(savepoint);
    throw;
  }
}

void Session::RecoverFromFailure(const std::optional<Transaction::Work>& savepoint) {
  if (CursorPtr running = std::exchange(streaming_, nullptr)) running->Abandon();
  if (!is_explicit_) return transaction_.reset();
  if (savepoint) transaction_->RollBackTo(*savepoint);
  dd::ClientContext& context = client_->context();
  if (!context.HasActiveTransaction() ||
      !dd::ValidChecker::IsInvalidated(context.ActiveTransaction())) {
    return;
  }
  // DuckDB cannot undo one statement, but unless it holds work of its own it can start afresh.
  is_aborted_ = HasWorkOutsideUpwell(context);
  if (!is_aborted_) client_->Run("ROLLBACK; BEGIN");
}

CursorPtr Session::Run(const std::string& sql, const Parameters& parameters) {
  if (CursorPtr earlier = std::exchange(streaming_, nullptr)) earlier->Drain();
  Tokens tokens(sql, parameters);
  if (is_aborted_ && !tokens.StartsWithAny({"COMMIT", "END", "ROLLBACK", "ABORT"})) {
    Refuse(
        "The transaction is aborted, because a statement failed after it had changed temporary "
        "or attached tables. ROLLBACK to go on.");
  }
  if (CursorPtr rows = RunOwnStatement(*this, tokens)) return rows;
  return RunInDuckDb(sql, tokens);
}

CursorPtr Session::RunWithinTransaction(const std::string& sql, const Parameters& parameters) {
  if (Tokens(sql, parameters)
          .StartsWithAny({"BEGIN", "START", "COMMIT", "END", "ROLLBACK", "ABORT", "REFRESH",
                          "OPTIMIZE", "VACUUM", "CALL"})) {
    Refuse("This statement cannot be one of many in a transaction. Run it by itself.");
  }
  transaction_->Tidy();
  return Run(sql, parameters);
}

CursorPtr Session::RunInDuckDb(const std::string& sql, Tokens& tokens) {
  dd::unique_ptr<dd::SQLStatement> statement;
  try {
    statement = client_->Parse(sql);
  } catch (const InvalidStatementError&) {
    ExplainUnparsedUpdate(tokens);
    throw;
  }
  dd::StatementType type = statement->type;
  if (type == dd::StatementType::TRANSACTION_STATEMENT) {
    return Control(*statement->Cast<dd::TransactionStatement>().info);
  }
  client_->statement().only_explains =
      type == dd::StatementType::EXPLAIN_STATEMENT &&
      statement->Cast<dd::ExplainStatement>().explain_type != dd::ExplainType::EXPLAIN_ANALYZE;
  AdaptStatement(*client_, *statement);
  dd::unique_ptr<dd::QueryResult> result =
      client_->Submit(std::move(statement), tokens.parameters());
  if (dd::StreamsByDefault(type, *result, /*reads_to_the_end=*/false)) {
    return streaming_ = std::make_shared<Cursor>(client_, std::move(result), transaction_,
                                                 [this] { monitor_.PollOnThisThread(); });
  }
  client_->Complete(*result);
  // DuckDB has a count for CREATE TABLE AS, and does not say so.
  if (type == dd::StatementType::CREATE_STATEMENT && result->RowCount() == 1) {
    return Count(result->Fetch()->GetValue(0, 0).GetValue<int64_t>());
  }
  return std::make_shared<Cursor>(client_, *result);
}

CursorPtr Session::Control(const dd::TransactionInfo& info) {
  bool begins = info.type == dd::TransactionType::BEGIN_TRANSACTION;
  if (begins == is_explicit_) {
    Refuse(begins ? "A transaction is already open." : "No transaction is open.");
  }
  if (begins) {
    client_->Run("BEGIN");
    is_read_only_ = info.modifier == dd::TransactionModifierType::TRANSACTION_READ_ONLY;
    is_explicit_ = true;
  } else {
    EndExplicit(info.type == dd::TransactionType::COMMIT);
  }
  return NoRows();
}

void Session::EndExplicit(bool commit) {
  is_explicit_ = is_read_only_ = false;
  std::shared_ptr<Transaction> ending = std::exchange(transaction_, nullptr);
  try {
    if (std::exchange(is_aborted_, false) && commit) {
      Refuse("The transaction was aborted by an earlier error, and has been rolled back.");
    }
    if (commit) ending->Commit();
  } catch (...) {
    client_->Run("ROLLBACK");
    throw;
  }
  client_->Run(commit ? "COMMIT" : "ROLLBACK");
}

CursorPtr Session::Count(int64_t rows_changed) const {
  CursorPtr cursor = Rows({{{"Count", dd::LogicalType::BIGINT}}, {{Cell(rows_changed)}}});
  cursor->SetRowsChanged(rows_changed);
  return cursor;
}

void Session::RequireNoTransaction(std::string_view what) const {
  if (is_explicit_ || transaction_->HasWrites()) {
    Refuse(what, " cannot run inside a transaction. COMMIT or ROLLBACK first.");
  }
}

void Session::ReleaseSnapshot() {
  if (!is_explicit_) transaction_.reset();
}

Runner::JobListener Session::job_listener() {
  return [this](JobId job) { current_job_ = job; };
}

void Session::SetProgressHandler(ProgressHandler handler) {
  std::scoped_lock lock(mutex_);
  if (streaming_) streaming_->Drain();
  client_->context().config.enable_progress_bar = handler != nullptr;
  client_->context().config.wait_time = 0;
  on_progress_ = std::move(handler);
}

void Session::StartMonitor() {
  monitor_.Start(on_progress_ ? std::function([this] { return ReportProgress(); }) : nullptr);
}

bool Session::ReportProgress() {
  Progress progress;
  if (current_job_) {
    const Job& job = progress.job.emplace(engine_->runner().registry().Get(*current_job_));
    if (job.rows_total > 0) {
      progress.fraction = static_cast<double>(job.rows_done + job.rows_failed) /
                          static_cast<double>(job.rows_total);
    }
  } else if (double percent = client_->context().GetQueryProgress().GetPercentage(); percent >= 0) {
    progress.fraction = percent / 100;
  }
  return on_progress_(progress);
}

void Session::Interrupt() {
  monitor_.Cancel();
  client_->context().Interrupt();
}

void Session::Close() {
  auto interrupt_until_locked = [&](std::unique_lock<std::recursive_mutex> lock) {
    while (!lock.owns_lock() && !lock.try_lock()) {
      Interrupt();
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return lock;
  };
  auto turn = interrupt_until_locked({mutex_, std::try_to_lock});
  if (std::exchange(is_closed_, true)) return;
  if (CursorPtr running = std::exchange(streaming_, nullptr)) {
    auto reading = interrupt_until_locked(running->TryLock());
    auto deadline = std::chrono::steady_clock::now() + kKeptAtCloseTime;
    monitor_.Start([deadline] { return std::chrono::steady_clock::now() < deadline; });
    running->Drain(kKeptAtCloseBytes);
  }
  transaction_.reset();
  is_explicit_ = false;
  client_->arrow_sources().clear();
  client_->context().Destroy();
}

}  // namespace upwell::sql
