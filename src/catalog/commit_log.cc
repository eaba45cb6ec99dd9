#include "catalog/commit_log.h"

#include <algorithm>

namespace upwell {
namespace {

std::vector<CommitRecord> SelectVersions(SqlConnection& sql, const std::string& rest,
                                         SqlConnection::Arguments arguments) {
  std::vector<CommitRecord> commits;
  sql.Run(R"(SELECT sequence, table_id, parent, version, operation, committed_at, author,
                    rows_inserted, rows_updated, rows_deleted, bytes_written
             FROM commits WHERE operation IS NOT NULL AND table_id = ? AND )" +
              rest,
          arguments, [&](const SqlRow& row) {
            CommitRecord& c = commits.emplace_back();
            row.Into(c.sequence, c.table, c.parent, c.version, c.operation, c.committed_at,
                     c.author, c.rows_inserted, c.rows_updated, c.rows_deleted, c.bytes_written);
          });
  return commits;
}

std::optional<CommitRecord> First(const std::vector<CommitRecord>& commits) {
  return commits.empty() ? std::nullopt : std::optional(commits.front());
}

}  // namespace

void AppendCommit(SqlConnection& sql, const CommitRecord& c, const std::string& change,
                  const std::string& delta) {
  sql.Run("INSERT INTO commits VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
          {c.sequence, c.table, c.parent, c.version, c.operation, c.committed_at, c.author,
           c.rows_inserted, c.rows_updated, c.rows_deleted, c.bytes_written, SqlBytes{change},
           SqlBytes{delta}});
}

std::vector<ObjectId> ReadTablesChangedAfter(SqlConnection& sql, Sequence after) {
  std::vector<ObjectId> tables;
  sql.Run("SELECT table_id FROM commits WHERE sequence > ?", {after},
          [&](const SqlRow& row) { row.Into(tables.emplace_back()); });
  return tables;
}

std::vector<CommitRecord> ReadVersions(SqlConnection& sql, ObjectId table, Sequence until) {
  return SelectVersions(sql, "sequence <= ? ORDER BY version", {table, until});
}

std::optional<CommitRecord> FindVersion(SqlConnection& sql, ObjectId table, TableVersion version) {
  return First(SelectVersions(sql, "version = ?", {table, version}));
}

std::optional<CommitRecord> FindVersionAt(SqlConnection& sql, ObjectId table, Instant time) {
  return First(
      SelectVersions(sql, "committed_at <= ? ORDER BY version DESC LIMIT 1", {table, time}));
}

std::optional<TableVersion> FirstVersionAfter(SqlConnection& sql, ObjectId table, Instant time) {
  return sql.Scalar<TableVersion>(
      R"(SELECT version FROM commits WHERE table_id = ? AND operation IS NOT NULL
                                     AND committed_at > ? ORDER BY version LIMIT 1)",
      {table, time});
}

bool ReadLog(SqlConnection& sql, ObjectId table, LogPart part, LogPosition from, Sequence until,
             const std::function<void(LogPosition, const std::string&)>& visit) {
  // The walk starts at `from` itself: if that is gone, so may be the commits that followed it.
  bool is_whole = true;
  std::optional<Sequence> previous;
  if (from.sequence == Sequence{}) previous = from.sequence;
  std::string column = part == LogPart::kDelta ? "delta" : "change";
  sql.Run("SELECT version, sequence, parent, CASE WHEN sequence > ?3 THEN " + column +
              R"( END FROM commits WHERE table_id = ?1 AND version >= ?2
                  AND sequence BETWEEN ?3 AND ?4 ORDER BY version, sequence)",
          {table, from.version, from.sequence, until}, [&](const SqlRow& row) {
            if (!is_whole) return;
            LogPosition position;
            Sequence parent{};
            std::optional<std::string> bytes;
            row.Into(position.version, position.sequence, parent, bytes);
            if (position.sequence != from.sequence) {
              is_whole = parent == previous && bytes.has_value();
              if (is_whole) visit(position, *bytes);
            }
            previous = position.sequence;
          });
  return is_whole && previous.has_value();
}

std::optional<Checkpoint> ReadCheckpoint(SqlConnection& sql, ObjectId table, Sequence after,
                                         Sequence until) {
  std::optional<Checkpoint> checkpoint;
  sql.Run(R"(SELECT sequence, snapshot FROM checkpoints
             WHERE table_id = ? AND sequence > ? AND sequence <= ? ORDER BY sequence DESC LIMIT 1)",
          {table, after, until}, [&](const SqlRow& row) {
            checkpoint.emplace();
            row.Into(checkpoint->sequence, checkpoint->snapshot);
          });
  return checkpoint;
}

void WriteCheckpoint(SqlConnection& sql, ObjectId table, const Checkpoint& checkpoint) {
  sql.Run("INSERT INTO checkpoints VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
          {table, checkpoint.sequence, SqlBytes{checkpoint.snapshot}});
}

void ExpireHistory(SqlConnection& sql, ObjectId table, Sequence horizon,
                   const std::vector<Sequence>& kept) {
  std::vector<Sequence> survivors = kept;
  survivors.push_back(horizon);
  std::ranges::sort(survivors);
  Sequence previous{};
  for (Sequence survivor : survivors) {
    for (const std::string name : {"commits", "checkpoints"}) {
      sql.Run("DELETE FROM " + name + " WHERE table_id = ? AND sequence > ? AND sequence < ?",
              {table, previous, survivor});
    }
    sql.Run("UPDATE commits SET delta = NULL, change = NULL WHERE sequence = ?", {survivor});
    previous = survivor;
  }
}

LogPosition ReadLastExpiry(SqlConnection& sql, ObjectId table) {
  // Expired commits are the oldest, so the first with a delta ends them.
  LogPosition horizon;
  sql.Run(R"(SELECT version, sequence FROM commits WHERE table_id = ?1 AND delta IS NULL
               AND version <= coalesce((SELECT version FROM commits WHERE table_id = ?1
                 AND delta IS NOT NULL ORDER BY version LIMIT 1), ?2)
             ORDER BY version DESC LIMIT 1)",
          {table, INT64_MAX},
          [&](const SqlRow& row) { row.Into(horizon.version, horizon.sequence); });
  return horizon;
}

void ReadAllDeltas(SqlConnection& sql, ObjectId table,
                   const std::function<void(const std::string&)>& visit) {
  sql.Run(R"(SELECT coalesce(c.delta, k.snapshot) FROM commits c LEFT JOIN checkpoints k
             ON k.table_id = c.table_id AND k.sequence = c.sequence WHERE c.table_id = ?)",
          {table}, [&](const SqlRow& row) {
            std::string delta;
            row.Into(delta);
            visit(delta);
          });
}

void ForgetTable(SqlConnection& sql, ObjectId table) {
  for (const std::string name : {"commits", "checkpoints", "outputs", "row_errors"}) {
    sql.Run("DELETE FROM " + name + " WHERE table_id = ?", {table});
  }
}

}  // namespace upwell
