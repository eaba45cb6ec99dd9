#pragma once

// What a server needs to pass for PostgreSQL: its types, its settings and its dialect. Everything
// here is a pure function of its arguments.

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace upwell {

enum class PostgresOid : uint32_t {
  kUnspecified = 0,
  kBool = 16,
  kBytea = 17,
  kName = 19,
  kInt8 = 20,
  kInt2 = 21,
  kInt4 = 23,
  kText = 25,
  kOid = 26,
  kJson = 114,
  kFloat4 = 700,
  kFloat8 = 701,
  kBpchar = 1042,
  kVarchar = 1043,
  kDate = 1082,
  kTime = 1083,
  kTimestamp = 1114,
  kTimestampTz = 1184,
  kInterval = 1186,
  kNumeric = 1700,
  kUuid = 2950,
  kJsonb = 3802,
};

// A scalar type, or an array of one.
struct PostgresType {
  PostgresOid element = PostgresOid::kText;
  bool is_array = false;
  int32_t modifier = -1;  // Holds the precision and scale of a numeric.

  // What a value of this SQL type is sent as. It is text for a type that PostgreSQL lacks.
  static PostgresType ForSql(std::string_view sql_type);
  static std::optional<PostgresType> ForOid(uint32_t oid);

  uint32_t oid() const;
  int16_t size() const;  // Negative if it varies.
  // The type that holds such a value, as SQL spells it. Empty if that depends on the value.
  std::string sql_type() const;
};

struct PostgresSetting {
  std::string_view name;
  std::string value;
  bool is_reported = false;  // Clients are told its value, unasked.
  // A pattern for the values that may be set and that change nothing. Empty allows none.
  std::string_view accepts;
  bool keeps_value = false;  // The value that was set is the one shown.
};

// The settings that PostgreSQL has and Upwell's SQL does not.
std::span<const PostgresSetting> PostgresSettings();
const PostgresSetting* FindPostgresSetting(std::string_view name);

// A statement for a Connection, or one that concerns only the server's own state.
struct PostgresStatement {
  enum class Kind {
    kSql,
    kEndTransaction,  // Its `sql` is to be run too.
    kSet,             // `name` is one of PostgresSettings, or empty for all of them.
    kSetInSql,
    kShow,
    kDeallocate,  // An empty `name` stands for all, here and in kClose.
    kDiscard,
    kDeclare,
    kFetch,
    kMove,
    kClose,
  };

  Kind kind = Kind::kSql;
  std::string sql;
  std::string name;
  std::optional<std::string> value;  // Nothing resets the setting.
  bool is_local = false;             // SET LOCAL.
  bool is_reset = false;             // It was written as RESET.
  bool is_held = false;              // DECLARE ... WITH HOLD.
  int64_t row_count = 0;             // To fetch or move.
  size_t parameter_count = 0;
  // Those used as in `= ANY($1)`, counting from zero.
  std::set<size_t> array_parameters;
};

// Splits a script and puts each statement into Upwell's SQL, which includes turning queries of
// pg_catalog into queries of Upwell's own listings. The parameters will be cast to those of
// `parameter_types` that are not empty. Throws InvalidStatementError.
std::vector<PostgresStatement> TranslatePostgres(
    std::string_view script, const std::vector<std::string>& parameter_types = {});

}  // namespace upwell
