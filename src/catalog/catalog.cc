#include "catalog/catalog.h"

#include <array>

#include "base/text.h"

namespace upwell {
namespace {

// Times are microseconds since 1970. docs/format.md explains each table.
constexpr std::array kSchema = {
    R"(CREATE TABLE state (
         format_version BIGINT NOT NULL, sequence BIGINT NOT NULL, last_job_id BIGINT NOT NULL,
         job_activity BIGINT NOT NULL))",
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

std::optional<int64_t> ReadFormatVersion(SqlConnection& sql) {
  if (!sql.HasTable("state")) return std::nullopt;
  return sql.Scalar<int64_t>("SELECT format_version FROM state");
}

}  // namespace

CatalogState ReadState(SqlConnection& sql) {
  CatalogState state;
  sql.Run("SELECT sequence, job_activity FROM state", {},
          [&](const SqlRow& row) { row.Into(state.sequence, state.job_activity); });
  return state;
}

void WriteSequence(SqlConnection& sql, Sequence sequence) {
  sql.Run("UPDATE state SET sequence = ?", {sequence});
}

Catalog::Catalog(Connector connect, bool read_only,
                 const std::function<void(SqlConnection&)>& initialize)
    : connect_(std::move(connect)), read_only_(read_only) {
  std::optional<int64_t> format = Read(ReadFormatVersion);
  if (!format) {
    format = Write([&](SqlConnection& sql) {
      if (std::optional<int64_t> raced = ReadFormatVersion(sql)) return *raced;
      for (const char* statement : kSchema) sql.Run(statement);
      sql.Run("INSERT INTO state VALUES (?, 0, 0, 0)", {kFormatVersion});
      initialize(sql);
      was_created_ = true;
      return kFormatVersion;
    });
  }
  if (*format > kFormatVersion) {
    throw StorageError(Concat("This database has format version ", *format,
                              ", which is newer than this release of Upwell reads (",
                              kFormatVersion, "). Upgrade Upwell to open it."));
  }
}

void Catalog::RequireWritable() const {
  if (read_only_) throw PermissionDeniedError("No permission to write: the database is read-only.");
}

std::shared_ptr<SqlConnection> Catalog::Borrow() {
  std::unique_ptr<SqlConnection> sql;
  if (std::scoped_lock lock(pool_mutex_); !idle_.empty()) {
    sql = std::move(idle_.back());
    idle_.pop_back();
  }
  if (!sql) sql = connect_();
  return {sql.release(), [this](SqlConnection* returned) {
            std::scoped_lock lock(pool_mutex_);
            idle_.emplace_back(returned);
          }};
}

}  // namespace upwell
