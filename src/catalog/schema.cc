#include "catalog/schema.h"

#include <array>
#include <sstream>

#include "base/text.h"

namespace upwell {
namespace {

// Times are microseconds since 1970. docs/format.md explains each table.
constexpr std::array kSchema = {
    R"(CREATE TABLE state (
         format_version BIGINT NOT NULL, sequence BIGINT NOT NULL, last_job_id BIGINT NOT NULL,
         job_activity BIGINT NOT NULL, storage TEXT NOT NULL))",
    R"(CREATE TABLE objects (
         id BIGINT PRIMARY KEY, sequence BIGINT NOT NULL, changed_at BIGINT NOT NULL, record BLOB))",
    "CREATE INDEX objects_by_sequence ON objects (sequence)",
    R"(CREATE TABLE commits (
         sequence INTEGER PRIMARY KEY, table_id BIGINT NOT NULL, parent BIGINT NOT NULL,
         version BIGINT NOT NULL, operation TEXT, committed_at BIGINT NOT NULL, author TEXT NOT NULL,
         rows_inserted BIGINT NOT NULL, rows_updated BIGINT NOT NULL, rows_deleted BIGINT NOT NULL,
         bytes_written BIGINT NOT NULL, change BLOB, delta BLOB))",
    "CREATE INDEX commits_by_version ON commits (table_id, version, sequence)",
    R"(CREATE TABLE checkpoints (
         table_id BIGINT NOT NULL, sequence BIGINT NOT NULL, snapshot BLOB NOT NULL,
         PRIMARY KEY (table_id, sequence)))",
    R"(CREATE TABLE jobs (
         id INTEGER PRIMARY KEY, kind TEXT NOT NULL, table_id BIGINT NOT NULL,
         field_id BIGINT NOT NULL, table_name TEXT NOT NULL, column_name TEXT,
         started_by TEXT NOT NULL, is_partial BIGINT NOT NULL, created_at BIGINT NOT NULL,
         state TEXT NOT NULL, mode TEXT NOT NULL DEFAULT '', reason TEXT NOT NULL DEFAULT '',
         rows_done BIGINT NOT NULL DEFAULT 0, rows_failed BIGINT NOT NULL DEFAULT 0,
         rows_total BIGINT NOT NULL DEFAULT 0, error TEXT NOT NULL DEFAULT '', version BIGINT,
         started_at BIGINT, finished_at BIGINT, owner BIGINT, lease_expires_at BIGINT,
         archived BIGINT NOT NULL DEFAULT 0, request BLOB NOT NULL,
         failed_to_load BIGINT NOT NULL DEFAULT 0))",
    "CREATE INDEX jobs_by_finish ON jobs (archived, finished_at)",
    R"(CREATE TABLE outputs (
         table_id BIGINT NOT NULL, field_id BIGINT NOT NULL, kind TEXT NOT NULL,
         last_job_id BIGINT, last_success_job_id BIGINT, last_checked_at BIGINT,
         failures BIGINT NOT NULL DEFAULT 0, last_finished_at BIGINT,
         last_duration BIGINT NOT NULL DEFAULT 0, PRIMARY KEY (table_id, field_id, kind)))",
    R"(CREATE TABLE row_errors (
         table_id BIGINT NOT NULL, field_id BIGINT NOT NULL, row_id BIGINT NOT NULL,
         job_id BIGINT NOT NULL, message TEXT NOT NULL, PRIMARY KEY (table_id, field_id, row_id)))",
};

enum class ColumnType { kInteger, kText, kBytes };

void CopyTable(const std::string& definition, SqlConnection& from, SqlConnection& to,
               Monitor& monitor) {
  std::istringstream words(definition.substr(std::string_view("CREATE TABLE ").size()));
  std::string table;
  words >> table;
  std::vector<ColumnType> types;
  for (std::string word; words >> word;) {
    if (word.starts_with("BIGINT") || word.starts_with("INTEGER")) {
      types.push_back(ColumnType::kInteger);
    } else if (word.starts_with("TEXT")) {
      types.push_back(ColumnType::kText);
    } else if (word.starts_with("BLOB")) {
      types.push_back(ColumnType::kBytes);
    }
  }
  std::string insert = Concat("INSERT INTO ", table, " VALUES (",
                              Join(std::vector<std::string>(types.size(), "?")), ")");
  from.Run("SELECT * FROM " + table, {}, [&](const SqlRow& row) {
    monitor.Check();
    std::vector<SqlParameter> values;
    for (int i = 0; i < std::ssize(types); ++i) {
      if (row.IsNull(i)) {
        values.emplace_back(std::optional<int64_t>());
      } else if (types[i] == ColumnType::kInteger) {
        values.emplace_back(row.Integer(i));
      } else if (types[i] == ColumnType::kText) {
        values.emplace_back(row.Bytes(i));
      } else {
        values.emplace_back(SqlBytes{row.Bytes(i)});
      }
    }
    to.Execute(insert, values, {});
  });
}

}  // namespace

void CreateTables(SqlConnection& sql) {
  sql.PrepareForTables();
  for (const char* statement : kSchema) sql.Run(statement);
  sql.Run("INSERT INTO state VALUES (?, 0, 0, 0, '')", {kFormatVersion});
}

void CopyRecords(SqlConnection& from, SqlConnection& to, Monitor& monitor) {
  to.Run("DELETE FROM state");
  for (std::string statement : kSchema) {
    if (statement.starts_with("CREATE TABLE")) CopyTable(statement, from, to, monitor);
  }
}

}  // namespace upwell
