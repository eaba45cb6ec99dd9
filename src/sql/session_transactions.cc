// The part of Session that opens, ends and recovers transactions.

#include "sql/engine.h"
#include "sql/errors.h"
#include "sql/session.h"

namespace upwell::sql {
namespace {

constexpr size_t kMaxSavepoints = 10'000;

// Whether DuckDB's own transaction holds work, such as rows of a temporary table.
bool HasWorkOutsideUpwell(dd::ClientContext& context) {
  dd::MetaTransaction& transaction = context.ActiveTransaction();
  auto temporary = transaction.TryGetTransaction(*dd::ClientData::Get(context).temporary_objects);
  auto modified = transaction.ModifiedDatabase();
  return (temporary && !temporary->IsReadOnly()) ||
         (modified && modified->GetCatalog().GetCatalogType() != "upwell");
}

}  // namespace

TransactionState Session::transaction_state() const {
  if (!InTransaction()) return TransactionState::kIdle;
  return is_failed_ ? TransactionState::kFailed : TransactionState::kOpen;
}

void Session::RequireUsable(const Tokens& tokens) const {
  if (!is_failed_ || tokens.AtEnd() || tokens.StartsWithAny({"COMMIT", "END", "ROLLBACK", "ABORT"}))
    return;
  RefuseInFailedTransaction(
      Concat("a statement failed",
             follows_postgres_ ? "" : " after it had changed temporary or attached tables"));
}

void Session::RecoverFromFailure(const std::optional<Transaction::Work>& savepoint) {
  if (CursorPtr running = std::exchange(streaming_, nullptr)) running->Abandon();
  if (!is_open_) return transaction_.reset();
  if (is_implicit_) return End(/*commit=*/false);
  if (savepoint) transaction_->RollBackTo(*savepoint);
  if (follows_postgres_) is_failed_ = true;
  dd::ClientContext& context = client_->context();
  if (!context.HasActiveTransaction() ||
      !dd::ValidChecker::IsInvalidated(context.ActiveTransaction())) {
    return;
  }
  // DuckDB cannot undo one statement, but unless it holds work of its own it can start afresh.
  if (HasWorkOutsideUpwell(context)) {
    is_failed_ = true;
  } else {
    client_->Run("ROLLBACK; BEGIN");
  }
}

void Session::FailTransaction() {
  std::scoped_lock lock(mutex_);
  if (is_open_) RecoverFromFailure(std::nullopt);
}

CursorPtr Session::Control(const dd::TransactionInfo& info) {
  CursorPtr result = NoRows();
  bool begins = info.type == dd::TransactionType::BEGIN_TRANSACTION;
  if (begins == InTransaction()) {
    const char* needless = begins ? "A transaction is already open." : "No transaction is open.";
    if (!follows_postgres_ && !is_implicit_) Refuse(needless);
    Notice(needless);
    if (!is_implicit_) return result;
  }
  if (begins) {
    if (!is_open_) client_->Run("BEGIN");
    is_read_only_ = info.modifier == dd::TransactionModifierType::TRANSACTION_READ_ONLY;
    is_open_ = true;
    is_implicit_ = false;
  } else if (is_failed_ && follows_postgres_) {
    End(/*commit=*/false);
    result->SetCommand("ROLLBACK");
  } else {
    End(info.type == dd::TransactionType::COMMIT);
  }
  return result;
}

void Session::End(bool commit) {
  is_open_ = is_implicit_ = is_read_only_ = false;
  savepoints_.clear();
  std::shared_ptr<Transaction> ending = std::exchange(transaction_, nullptr);
  try {
    if (is_failed_.exchange(false) && commit) {
      Refuse("The transaction was aborted by an earlier error, and has been rolled back.");
    }
    if (commit) ending->Commit();
  } catch (...) {
    client_->Run("ROLLBACK");
    throw;
  }
  client_->Run(commit ? "COMMIT" : "ROLLBACK");
}

CursorPtr Session::RunSavepoint(Tokens& tokens) {
  bool saves = tokens.Accept({"SAVEPOINT"});
  bool releases = !saves && tokens.Accept({"RELEASE"});
  if (!saves && !releases && !tokens.Accept({"ROLLBACK", "TO"}) &&
      !tokens.Accept({"ROLLBACK", "TRANSACTION", "TO"})) {
    return nullptr;
  }
  if (!saves && !tokens.EndsAfter(1)) tokens.Accept({"SAVEPOINT"});
  std::string name = Lower(tokens.Identifier());
  tokens.ExpectEnd();
  if (!InTransaction())
    RefuseAs(sqlstate::kNoTransaction, "A SAVEPOINT needs an open transaction.");
  if (saves) {
    if (savepoints_.size() == kMaxSavepoints)
      throw LimitError(Concat("A transaction may hold ", kMaxSavepoints, " savepoints at most."));
    savepoints_.emplace_front(name, transaction_->Savepoint());
    return NoRows();
  }
  auto found = std::ranges::find(savepoints_, name, &NamedSavepoint::first);
  if (found == savepoints_.end())
    RefuseAs(sqlstate::kUndefinedSavepoint, "There is no savepoint named ", name, ".");
  if (releases) {
    ++found;
  } else if (HasWorkOutsideUpwell(client_->context())) {
    Refuse("ROLLBACK TO cannot undo changes to temporary or attached tables. Use ROLLBACK.");
  } else {
    transaction_->RollBackTo(found->second);
    is_failed_ = false;
  }
  savepoints_.erase(savepoints_.begin(), found);
  return NoRows();
}

void Session::BeginBatch() {
  std::scoped_lock lock(mutex_);
  is_in_batch_ = true;
}

void Session::EndBatch() {
  std::scoped_lock lock(mutex_);
  is_in_batch_ = false;
  if (!is_implicit_) return;
  Statement([&] {
    End(/*commit=*/true);
    return NoRows();
  });
}

void Session::RequireNoTransaction(std::string_view what) {
  if (is_implicit_) {
    bool had_writes = transaction_->HasWrites();
    End(/*commit=*/true);
    Prepare();
    if (had_writes) Notice(Concat("The statements before ", what, " were committed first."));
  }
  if (is_open_ || transaction_->HasWrites()) {
    RefuseAs(sqlstate::kActiveTransaction, what,
             " cannot run inside a transaction. COMMIT or ROLLBACK first.");
  }
}

void Session::ReleaseSnapshot() {
  if (!is_open_) transaction_.reset();
}

}  // namespace upwell::sql
