#include "sql/postgres/types.h"

#include <algorithm>
#include <string>

namespace upwell {
namespace sql::postgres {

std::span<const TypeRecord> TypeRecords() {
  using enum PostgresOid;
  // clang-format off
  static const std::vector<TypeRecord> kRecords = {
      {kInt4, 1007, "int4", "integer", 4, 'N', "INTEGER", {"INTEGER", "USMALLINT"}},
      {kInt8, 1016, "int8", "bigint", 8, 'N', "BIGINT", {"BIGINT", "UINTEGER"}},
      {kText, 1009, "text", "text", -1, 'S', "VARCHAR", {"VARCHAR", "ENUM"}},
      {kFloat8, 1022, "float8", "double precision", 8, 'N', "DOUBLE", {"DOUBLE"}},
      {kBool, 1000, "bool", "boolean", 1, 'B', "BOOLEAN", {"BOOLEAN"}},
      {kInt2, 1005, "int2", "smallint", 2, 'N', "SMALLINT", {"SMALLINT", "TINYINT", "UTINYINT"}},
      {kFloat4, 1021, "float4", "real", 4, 'N', "FLOAT", {"FLOAT"}},
      {kNumeric, 1231, "numeric", "numeric", -1, 'N', "",
       {"DECIMAL", "HUGEINT", "UHUGEINT", "UBIGINT", "BIGNUM"}},
      {kBytea, 1001, "bytea", "bytea", -1, 'U', "BLOB", {"BLOB"}},
      {kDate, 1182, "date", "date", 4, 'D', "DATE", {"DATE"}},
      {kTime, 1183, "time", "time without time zone", 8, 'D', "TIME", {"TIME"}},
      {kTimestamp, 1115, "timestamp", "timestamp without time zone", 8, 'D', "TIMESTAMP",
       {"TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"}},
      {kTimestampTz, 1185, "timestamptz", "timestamp with time zone", 8, 'D', "TIMESTAMPTZ",
       {"TIMESTAMP WITH TIME ZONE"}},
      {kInterval, 1187, "interval", "interval", 16, 'T', "INTERVAL", {"INTERVAL"}},
      {kUuid, 2951, "uuid", "uuid", 16, 'U', "UUID", {"UUID"}},
      {kJson, 199, "json", "json", -1, 'U', "JSON", {"JSON"}},
      {kJsonb, 3807, "jsonb", "jsonb", -1, 'U', "JSON", {}},
      {kVarchar, 1015, "varchar", "character varying", -1, 'S', "VARCHAR", {}},
      {kBpchar, 1014, "bpchar", "character", -1, 'S', "VARCHAR", {}},
      {kName, 1003, "name", "name", 64, 'S', "VARCHAR", {}},
      {kOid, 1028, "oid", "oid", 4, 'N', "BIGINT", {}}};
  // clang-format on
  return kRecords;
}

}  // namespace sql::postgres

namespace {

using sql::postgres::TypeRecord;
using sql::postgres::TypeRecords;

const TypeRecord& RecordOf(PostgresOid oid) {
  return *std::ranges::find(TypeRecords(), oid, &TypeRecord::oid);
}

// From "DECIMAL(10,2)".
int32_t NumericModifier(std::string_view decimal) {
  auto number_after = [&](char mark) {
    return std::stoi(std::string(decimal.substr(decimal.find(mark) + 1)));
  };
  return (number_after('(') << 16) + number_after(',') + 4;
}

}  // namespace

PostgresType PostgresType::ForSql(std::string_view sql_type) {
  bool is_array = sql_type.ends_with(']');
  if (is_array) sql_type = sql_type.substr(0, sql_type.rfind('['));
  // Lists of lists may be ragged, which PostgreSQL's arrays cannot be.
  if (sql_type.ends_with(']')) return {};
  std::string_view name = sql_type.substr(0, sql_type.find('('));
  if (name.starts_with("VARCHAR ")) name = "VARCHAR";
  for (const TypeRecord& record : TypeRecords()) {
    if (std::ranges::count(record.sent_for, name) == 0) continue;
    return {record.oid, is_array,
            sql_type.starts_with("DECIMAL(") ? NumericModifier(sql_type) : -1};
  }
  return {};
}

std::optional<PostgresType> PostgresType::ForOid(uint32_t oid) {
  for (const TypeRecord& record : TypeRecords()) {
    if (oid == static_cast<uint32_t>(record.oid) || oid == record.array_oid) {
      return PostgresType{record.oid, oid == record.array_oid};
    }
  }
  return std::nullopt;
}

uint32_t PostgresType::oid() const {
  return is_array ? RecordOf(element).array_oid : static_cast<uint32_t>(element);
}

int16_t PostgresType::size() const { return is_array ? int16_t{-1} : RecordOf(element).size; }

std::string PostgresType::sql_type() const {
  std::string held_as(RecordOf(element).held_as);
  return is_array && !held_as.empty() ? held_as + "[]" : held_as;
}

}  // namespace upwell
