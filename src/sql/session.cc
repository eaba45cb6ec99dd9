#include "sql/session.h"

#include "sql/authority/functions.h"
#include "sql/authority/statements.h"
#include "sql/engine.h"
#include "sql/errors.h"
#include "sql/parse/adapt.h"
#include "sql/parse/command.h"
#include "sql/scan/point_read.h"
#include "sql/statements/statements.h"

namespace upwell::sql {
namespace {

// How much of an unread result closing keeps for its reader.
constexpr uint64_t kKeptAtCloseBytes = 256 << 20;
constexpr std::chrono::seconds kKeptAtCloseTime{1};

}  // namespace

Session::Session(std::shared_ptr<Engine> engine, dd::DuckDB& database, std::optional<ObjectId> user,
                 bool follows_postgres)
    : engine_(std::move(engine)),
      client_(std::make_shared<Client>(*engine_, database)),
      user_(user),
      follows_postgres_(follows_postgres) {}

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
      if (is_open_) savepoint = transaction_->Savepoint();
      Prepare();
      if (is_in_batch_ && !is_open_) {
        client_->Run("BEGIN");
        is_open_ = is_implicit_ = true;
      }
      CursorPtr rows = work();
      if (is_read_only_ && transaction_->HasWrites()) {
        RefuseAs(sqlstate::kReadOnlyTransaction,
                 "Cannot write in a transaction that was begun READ ONLY.");
      }
      if (is_open_) transaction_->Tidy();
      if (!is_open_ && transaction_ && transaction_->HasWrites()) {
        monitor_.Check();
        transaction_->Commit();
      }
      return rows;
    });
    --depth_;
    if (!is_open_) transaction_.reset();
    // The session shares a running query's cursor, so the user's last copy has to end it.
    return {cursor.get(), [cursor](Cursor* /*unused*/) { cursor->Abandon(); }};
  } catch (const Error& error) {
    --depth_;
    RecoverFromFailure(savepoint);
    RequireNoHiddenNames(*client_, error);
    throw;
  } catch (...) {
    --depth_;
    RecoverFromFailure(savepoint);
    throw;
  }
}

// Gives the statement its snapshot, and the user's rights as they are now.
void Session::Prepare() {
  Store& store = engine_->store();
  if (!is_open_) transaction_ = std::make_shared<Transaction>(store);
  client_->BeginStatement(*transaction_, monitor_);
  if (!user_) return;
  client_->SetAccess({is_open_ ? store.Sync().objects : transaction_->state().objects, *user_});
  if (client_->access().was_dropped())
    throw PermissionDeniedError("No permission: this session's user has been dropped.");
  transaction_->SetAuthor(client_->access().name());
}

std::optional<User> Session::CurrentUser() const {
  if (!user_) return User{.is_admin = true};
  Access access(engine_->NewestObjects(), *user_);
  if (access.was_dropped()) return std::nullopt;
  return User{access.name(), access.is_admin()};
}

CursorPtr Session::Run(const std::string& sql, const Parameters& parameters) {
  if (CursorPtr earlier = std::exchange(streaming_, nullptr)) earlier->Drain();
  Tokens tokens(sql, parameters);
  RequireUsable(tokens);
  std::string command = CommandOf(tokens);
  CursorPtr rows = RunSavepoint(tokens);
  if (!rows) rows = RunOwnStatement(*this, tokens);
  if (!rows) rows = RunInDuckDb(sql, tokens, command);
  if (rows->command() != "ROLLBACK") rows->SetCommand(std::move(command));
  return rows;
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

dd::unique_ptr<dd::SQLStatement> Session::Parse(const std::string& sql, Tokens& tokens,
                                                std::string& command) {
  dd::unique_ptr<dd::SQLStatement> statement;
  try {
    statement = client_->Parse(sql);
  } catch (const Error&) {
    if (tokens.MayHoldPassword()) tokens.Fail("CREATE USER or ALTER USER");
    ExplainUnparsedUpdate(tokens);
    throw;
  }
  AuthorizeStatement(*client_, *statement);
  CorrectCommand(*client_, *statement, command);
  return statement;
}

CursorPtr Session::RunInDuckDb(const std::string& sql, Tokens& tokens, std::string& command) {
  dd::unique_ptr<dd::SQLStatement> statement = Parse(sql, tokens, command);
  dd::StatementType type = statement->type;
  if (type == dd::StatementType::TRANSACTION_STATEMENT) {
    return Control(*statement->Cast<dd::TransactionStatement>().info);
  }
  if (CursorPtr rows = is_open_ ? nullptr : TryPointRead(client_, *statement, tokens.parameters()))
    return rows;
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
  if (type == dd::StatementType::LOAD_STATEMENT) GuardFunctions(*client_->context().db);
  // DuckDB has a count for CREATE TABLE AS, and does not say so.
  if (type == dd::StatementType::CREATE_STATEMENT && result->RowCount() == 1) {
    return Count(result->Fetch()->GetValue(0, 0).GetValue<int64_t>());
  }
  return std::make_shared<Cursor>(client_, *result);
}

CursorPtr Session::Count(int64_t rows_changed) const {
  CursorPtr cursor = Rows({{{"Count", dd::LogicalType::BIGINT}}, {{Cell(rows_changed)}}});
  cursor->SetRowsChanged(rows_changed);
  return cursor;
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
  savepoints_.clear();
  transaction_.reset();
  is_open_ = is_implicit_ = false;
  client_->arrow_sources().clear();
  client_->context().Destroy();
}

}  // namespace upwell::sql
