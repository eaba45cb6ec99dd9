#include <sqlite3.h>
#include <unistd.h>

#include <system_error>
#include <thread>
#include <unordered_map>

#include "catalog/sql_connection.h"
#include "catalog/sqlite_vfs.h"

namespace upwell {
namespace {

// SQLite's own handler backs off to 100 ms, in which another process commits hundreds of times.
int WaitForLock(void* max_attempts, int attempts) {
  std::this_thread::sleep_for(std::chrono::microseconds(attempts < 200 ? 100 : 1000));
  return static_cast<int>(attempts < *static_cast<int*>(max_attempts));
}

constexpr int kLockAttempts = 120'000;
constexpr int kCheckpointAttempts = 2'000;

class Statement : public SqlRow {
 public:
  explicit Statement(sqlite3_stmt* handle) : handle_(handle, sqlite3_finalize) {}

  sqlite3_stmt* handle() const { return handle_.get(); }

  int Bind(int index, const SqlParameter& parameter) const {
    if (const auto* number = std::get_if<int64_t>(&parameter.value)) {
      return sqlite3_bind_int64(handle(), index, *number);
    }
    if (const auto* text = std::get_if<std::string_view>(&parameter.value)) {
      return sqlite3_bind_text64(handle(), index, text->empty() ? "" : text->data(), text->size(),
                                 SQLITE_STATIC, SQLITE_UTF8);
    }
    if (const auto* blob = std::get_if<SqlBytes>(&parameter.value)) {
      return sqlite3_bind_blob64(handle(), index, blob->bytes.empty() ? "" : blob->bytes.data(),
                                 blob->bytes.size(), SQLITE_STATIC);
    }
    return sqlite3_bind_null(handle(), index);
  }

 private:
  bool IsNull(int column) const override {
    return sqlite3_column_type(handle(), column) == SQLITE_NULL;
  }
  int64_t Integer(int column) const override { return sqlite3_column_int64(handle(), column); }
  std::string_view Bytes(int column) const override {
    const auto* bytes = static_cast<const char*>(sqlite3_column_blob(handle(), column));
    return {bytes, static_cast<size_t>(sqlite3_column_bytes(handle(), column))};
  }

  std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)> handle_;
};

class Sqlite final : public SqlConnection {
 public:
  Sqlite(const std::filesystem::path& file, bool read_only) : file_(file) {
    sqlite3* handle = nullptr;
    int mode = read_only ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
    int code = sqlite3_open_v2(file.c_str(), &handle, mode | SQLITE_OPEN_NOMUTEX, SqliteVfs());
    handle_.reset(handle);
    Check(code);
    sqlite3_busy_handler(handle, WaitForLock, &max_attempts_);
    if (read_only) return;
    int reserved = kSqliteChecksumBytes;
    Check(Exec(("PRAGMA page_size = " + std::to_string(kSqlitePageBytes)).c_str()));
    sqlite3_file_control(handle, "main", SQLITE_FCNTL_RESERVE_BYTES, &reserved);
    // Without the log's files, a reader who may not write to the directory could not open it.
    int keeps_log = 1;
    sqlite3_file_control(handle, "main", SQLITE_FCNTL_PERSIST_WAL, &keeps_log);
    // Changing the journal mode does not call the busy handler.
    for (int attempts = 0; (code = Exec("PRAGMA journal_mode = WAL")) == SQLITE_BUSY &&
                           WaitForLock(&max_attempts_, attempts) != 0;) {
      ++attempts;
    }
    Check(code);
    Check(Exec("PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 16777216"));
    if (access(file.c_str(), W_OK) == 0) RequireWritable();
  }

  int64_t Execute(const std::string& sql, std::span<const SqlParameter> arguments,
                  const RowHandler& on_row) override {
    const Statement& statement = Prepare(sql);
    std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_reset)> reset(statement.handle(),
                                                                  sqlite3_reset);
    int index = 0;
    for (const SqlParameter& argument : arguments) Check(statement.Bind(++index, argument));
    int code = SQLITE_OK;
    while ((code = sqlite3_step(statement.handle())) == SQLITE_ROW) {
      if (on_row) on_row(statement);
    }
    if (code != SQLITE_DONE) Check(code);
    return sqlite3_changes(handle_.get());
  }

  void Begin(bool for_writing) override { Run(for_writing ? "BEGIN IMMEDIATE" : "BEGIN", {}, {}); }

  void Commit() override {
    try {
      Run("COMMIT", {}, {});
    } catch (const StorageError& error) {
      if (sqlite3_errcode(handle_.get()) != SQLITE_IOERR) throw;
      throw CommitUnknownError(
          std::string(error.what()) +
          " The commit may or may not have landed; check before repeating it.");
    }
  }

  void Rollback() noexcept override { Exec("ROLLBACK"); }

  void SetDurability(Durability durability) override {
    if (durability == durability_) return;
    Check(Exec(durability == Durability::kAtOnce ? "PRAGMA synchronous = FULL"
                                                 : "PRAGMA synchronous = NORMAL"));
    durability_ = durability;
  }

  bool HasTable(const std::string& name) override {
    return Scalar<bool>("SELECT 1 FROM sqlite_master WHERE name = ?", {name}).has_value();
  }

  std::vector<std::string> FindDamage() override {
    std::vector<std::string> faults;
    Run("PRAGMA integrity_check", {}, [&](const SqlRow& row) {
      std::string fault;
      row.Into(fault);
      if (fault != "ok") faults.push_back(file_.string() + ": " + fault);
    });
    return faults;
  }

  bool EraseFreeSpace() override {
    Check(Exec("VACUUM"));
    max_attempts_ = kCheckpointAttempts;
    int code = sqlite3_wal_checkpoint_v2(handle_.get(), nullptr, SQLITE_CHECKPOINT_TRUNCATE,
                                         nullptr, nullptr);
    max_attempts_ = kLockAttempts;
    if (code != SQLITE_BUSY) Check(code);
    return code == SQLITE_OK;
  }

 private:
  // SQLite quietly opens a file read-only if its first attempt fails, even for a passing cause.
  void RequireWritable() {
    max_attempts_ = 0;
    int code = Exec("BEGIN IMMEDIATE");
    max_attempts_ = kLockAttempts;
    if (code == SQLITE_OK) Rollback();
    if (code == SQLITE_READONLY || sqlite3_db_readonly(handle_.get(), "main") == 1) {
      throw StorageError("Could not open the catalog " + file_.string() + " for writing.");
    }
  }

  int Exec(const char* sql) { return sqlite3_exec(handle_.get(), sql, nullptr, nullptr, nullptr); }

  void Check(int code) const {
    if (code == SQLITE_OK) return;
    bool is_damaged = sqlite3_extended_errcode(handle_.get()) == SQLITE_IOERR_DATA;
    std::string message =
        "Could not use the catalog " + file_.string() + ": " +
        (is_damaged
             ? "it or its log, catalog.sqlite-wal, is damaged: a page does not match its checksum"
             : sqlite3_errmsg(handle_.get()));
    if (int cause = sqlite3_system_errno(handle_.get());
        cause != 0 && !is_damaged && (code == SQLITE_CANTOPEN || code == SQLITE_IOERR))
      message += ": " + std::generic_category().message(cause);
    message += '.';
    ThrowError(code == SQLITE_TOOBIG ? ErrorKind::kLimit : ErrorKind::kStorage, message);
  }

  const Statement& Prepare(const std::string& sql) {
    auto found = statements_.find(sql);
    if (found != statements_.end()) return found->second;
    sqlite3_stmt* handle = nullptr;
    Check(sqlite3_prepare_v2(handle_.get(), sql.c_str(), -1, &handle, nullptr));
    return statements_.emplace(sql, handle).first->second;
  }

  std::filesystem::path file_;
  Durability durability_ = Durability::kAtOnce;
  int max_attempts_ = kLockAttempts;
  std::unique_ptr<sqlite3, decltype(&sqlite3_close_v2)> handle_{nullptr, sqlite3_close_v2};
  std::unordered_map<std::string, Statement> statements_;
};

}  // namespace

std::unique_ptr<SqlConnection> OpenSqlite(const std::filesystem::path& file, bool read_only) {
  return std::make_unique<Sqlite>(file, read_only);
}

}  // namespace upwell
