#pragma once

#include <filesystem>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/codec.h"
#include "upwell/clock.h"

namespace upwell {

struct SqlBytes {
  std::string_view bytes;
};

// A bound parameter. It borrows text and bytes for the length of the call.
struct SqlParameter {
  // NOLINTBEGIN(google-explicit-constructor): values are listed bare in each query
  template <Whole T>
  SqlParameter(T number) : value(static_cast<int64_t>(number)) {}
  SqlParameter(Duration duration) : value(duration.count()) {}
  SqlParameter(Instant instant) : SqlParameter(instant.time_since_epoch()) {}
  SqlParameter(const std::string& text) : value(std::string_view(text)) {}
  SqlParameter(std::string_view text) : value(text) {}
  SqlParameter(SqlBytes bytes) : value(bytes) {}
  template <typename T>
  SqlParameter(const std::optional<T>& maybe) {
    if (maybe) value = SqlParameter(*maybe).value;
  }
  // NOLINTEND(google-explicit-constructor)

  std::variant<std::monostate, int64_t, std::string_view, SqlBytes> value;
};

class SqlRow {
 public:
  virtual ~SqlRow() = default;

  // Reads the columns, from the first, into `targets`.
  template <typename... T>
  void Into(T&... targets) const {
    int column = 0;
    (Read(column++, targets), ...);
  }

  virtual bool IsNull(int column) const = 0;
  virtual int64_t Integer(int column) const = 0;
  virtual std::string_view Bytes(int column) const = 0;

 private:
  template <Whole T>
  void Read(int column, T& target) const {
    target = static_cast<T>(Integer(column));
  }
  void Read(int column, Duration& target) const { target = Duration(Integer(column)); }
  void Read(int column, Instant& target) const { target = Instant(Duration(Integer(column))); }
  void Read(int column, std::string& target) const { target = Bytes(column); }
  template <typename T>
  void Read(int column, std::optional<T>& target) const {
    if (!IsNull(column)) Read(column, target.emplace());
  }
};

// When a commit must reach the disk: before it returns, or only with the next one that does.
enum class Durability { kAtOnce, kWithNextCommit };

// One connection to the database that holds the catalog, used by one thread at a time.
class SqlConnection {
 public:
  using Arguments = std::initializer_list<SqlParameter>;
  using RowHandler = std::function<void(const SqlRow&)>;

  virtual ~SqlConnection() = default;

  // Returns the number of rows that the statement changed. The SQL must suit both SQLite and
  // PostgreSQL, and `on_row` must not use this connection.
  virtual int64_t Execute(const std::string& sql, std::span<const SqlParameter> arguments,
                          const RowHandler& on_row) = 0;
  int64_t Run(const std::string& sql, Arguments arguments = {}, const RowHandler& on_row = {}) {
    return Execute(sql, arguments, on_row);
  }

  // A write transaction excludes all others, in every process, from the moment it begins.
  virtual void Begin(bool for_writing) = 0;
  virtual void Commit() = 0;
  virtual void Rollback() noexcept = 0;
  // Outside a transaction. A connection may give more than is asked.
  virtual void SetDurability(Durability /*durability*/) {}

  // In the transaction that makes a catalog, before its tables.
  virtual void PrepareForTables() {}
  virtual bool HasTable(const std::string& name) = 0;
  virtual std::vector<std::string> FindDamage() = 0;
  // Leaves no deleted byte on disk. False if a reader kept it from finishing.
  virtual bool EraseFreeSpace() = 0;

  // The first column of the first row.
  template <typename T>
  std::optional<T> Scalar(const std::string& sql, Arguments arguments = {}) {
    std::optional<T> value;
    Run(sql, arguments, [&](const SqlRow& row) { row.Into(value); });
    return value;
  }
};

// With an empty path, a temporary database.
std::unique_ptr<SqlConnection> OpenSqlite(const std::filesystem::path& file, bool read_only);

}  // namespace upwell
