// Transactions on PostgreSQL, and what becomes of them when the connection drops.

#include <thread>
#include <utility>

#include "base/text.h"
#include "catalog/postgres/backend.h"
#include "catalog/postgres/link.h"
#include "storage/checksum.h"

namespace upwell::postgres_catalog {
namespace {

constexpr int kMaxAttempts = 3;
constexpr std::chrono::milliseconds kRetryInterval{50};
// Receipts are kept far longer than anyone may rely on them.
constexpr std::chrono::hours kReceiptsKept{24};
constexpr std::chrono::hours kReceiptsTrusted{12};

// docs/format.md explains each table.
constexpr const char* kOwnTables = R"(
    CREATE TABLE leases (
      term BIGINT PRIMARY KEY, owner BIGINT NOT NULL, expires_at BIGINT NOT NULL, pin BIGINT,
      is_scheduler BIGINT NOT NULL);
    CREATE TABLE receipts (
      connection BIGINT PRIMARY KEY, commit_number BIGINT NOT NULL, written_at BIGINT NOT NULL);
    CREATE INDEX receipts_by_age ON receipts (written_at))";

// Two catalogs in one PostgreSQL database have different locks.
std::string TakeWriteLock(const std::string& schema) {
  std::string name = "upwell." + schema;
  uint64_t key = Checksum({reinterpret_cast<const uint8_t*>(name.data()), name.size()});
  return Concat("BEGIN; SELECT pg_advisory_xact_lock(", key >> 1U, ")");
}

class Connection final : public SqlConnection {
 public:
  explicit Connection(std::shared_ptr<Server> server) : server_(std::move(server)) {}

  void Begin(bool for_writing) override {
    Repeating([&] {
      try {
        link_.RunScript(for_writing ? take_write_lock_
                                    : "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
      } catch (const StorageError&) {
        Rollback();
        throw;
      }
    });
    state_ = for_writing ? State::kWriting : State::kReading;
  }

  void Commit() override {
    // With nothing changed there is nothing to lose, and nobody to wake.
    if (state_ != State::kChanged) return Rollback();
    state_ = State::kIdle;
    Instant now = server_->Now();
    std::string script =
        Concat("INSERT INTO receipts VALUES (", id_, ", ", ++commits_, ", ", kNow,
               ") ON CONFLICT (connection) DO UPDATE SET commit_number = excluded.commit_number, "
               "written_at = excluded.written_at; NOTIFY ",
               Quote(server_->schema(), '"'), "; COMMIT");
    if (commits_ == 1) {
      script = Concat("DELETE FROM receipts WHERE written_at < ",
                      (now - kReceiptsKept).time_since_epoch().count(), "; ", script);
    }
    try {
      link_.RunScript(script);
    } catch (const StorageError& error) {
      if (link_.is_open() || !HasLanded(error, now)) RefuseWrite(error);
    }
  }

  void Rollback() noexcept override {
    state_ = State::kIdle;
    try {
      if (link_.is_open()) link_.RunScript("ROLLBACK");
    } catch (const std::exception&) {
      return;  // The transaction has gone with the connection.
    }
  }

  void PrepareForTables() override {
    // Asked first, since even IF NOT EXISTS needs the right to create schemas.
    if (!Scalar<bool>("SELECT 1 FROM pg_namespace WHERE nspname = convert_from(?, 'UTF8')",
                      {server_->schema()})) {
      link_.RunScript("CREATE SCHEMA " + Quote(server_->schema(), '"'));
    }
    link_.RunScript(kOwnTables);
  }

  bool HasTable(const std::string& name) override {
    return Scalar<bool>(R"(SELECT 1 FROM pg_tables WHERE schemaname = convert_from(?, 'UTF8')
                           AND tablename = convert_from(?, 'UTF8'))",
                        {server_->schema(), name})
        .has_value();
  }

  // The server checks its own pages.
  std::vector<std::string> FindDamage() override { return {}; }

  bool EraseFreeSpace() override {
    Repeating([&] { link_.RunScript("VACUUM objects, commits, checkpoints, jobs, row_errors"); });
    return true;
  }

 private:
  enum class State { kIdle, kReading, kWriting, kChanged };

  int64_t Execute(const std::string& sql, std::span<const SqlParameter> arguments,
                  const RowHandler& on_row) override {
    int64_t changed = 0;
    if (state_ == State::kIdle) {
      // Outside a transaction there are only reads, and writes that can be made twice.
      bool has_given_rows = false;
      RowHandler noting = [&](const SqlRow& row) {
        has_given_rows = true;
        if (on_row) on_row(row);
      };
      Repeating([&] { changed = link_.Run(sql, arguments, noting); }, has_given_rows);
      return changed;
    }
    try {
      changed = link_.Run(sql, arguments, on_row);
    } catch (const StorageError& error) {
      if (state_ != State::kReading && !link_.is_open()) RefuseWrite(error);
      throw;
    }
    if (!sql.starts_with("SELECT")) state_ = State::kChanged;
    return changed;
  }

  // A connection that was lost while idle shows it only when it is next used.
  template <typename Work>
  void Repeating(const Work& work, const bool& is_too_late = false) {
    for (int attempt = 1;; ++attempt) {
      link_.Reopen();
      try {
        return work();
      } catch (const StorageError&) {
        if (link_.is_open() || is_too_late || attempt == kMaxAttempts) throw;
      }
    }
  }

  // Asks the receipt, and not pg_xact_status(): after a crash the server can give a lost
  // transaction's id to another. Once we have the write lock, the old transaction has ended.
  bool HasLanded(const StorageError& loss, Instant sent_at) {
    for (SteadyTime deadline = SteadyNow() + server_->patience();;) {
      try {
        link_.Open();
        link_.RunScript(take_write_lock_);
        state_ = State::kReading;
        // The first commit of all makes the table.
        bool has_landed = HasTable("receipts") &&
                          Scalar<int64_t>("SELECT commit_number FROM receipts WHERE connection = ?",
                                          {id_}) == commits_;
        Rollback();
        if (has_landed || server_->Now() < sent_at + kReceiptsTrusted) return has_landed;
        break;
      } catch (const StorageError&) {
        Rollback();
        if (SteadyNow() >= deadline) break;
        std::this_thread::sleep_for(kRetryInterval);
      }
    }
    throw CommitUnknownError(
        Concat(loss.what(), " The commit may or may not have landed; check before repeating it."));
  }

  [[noreturn]] static void RefuseWrite(const StorageError& cause) {
    throw StorageError(Concat(cause.what(), " Nothing was written."));
  }

  std::shared_ptr<Server> server_;
  Link link_{server_};
  std::string take_write_lock_ = TakeWriteLock(server_->schema());
  State state_ = State::kIdle;
  int64_t id_ = RandomNumber();
  int64_t commits_ = 0;
};

}  // namespace

std::unique_ptr<SqlConnection> Connect(std::shared_ptr<Server> server) {
  return std::make_unique<Connection>(std::move(server));
}

}  // namespace upwell::postgres_catalog
