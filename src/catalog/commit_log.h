#pragma once

// Each table's commits and checkpoints. What the bytes mean is the table layer's business.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/ids.h"
#include "catalog/sql_connection.h"

namespace upwell {

struct CommitRecord {
  Sequence sequence{};
  ObjectId table{};
  Sequence parent{};  // The table's previous commit.
  TableVersion version{};
  std::optional<std::string> operation;  // Absent if the commit made no new version.
  Instant committed_at;
  std::string author;
  int64_t rows_inserted = 0;
  int64_t rows_updated = 0;
  int64_t rows_deleted = 0;
  int64_t bytes_written = 0;
};

// Where a commit stands in its table's history.
struct LogPosition {
  TableVersion version{};
  Sequence sequence{};
};

void AppendCommit(SqlConnection& sql, const CommitRecord& commit, const std::string& change,
                  const std::string& delta);

std::vector<ObjectId> ReadTablesChangedAfter(SqlConnection& sql, Sequence after);
// The commits that made versions, oldest first.
std::vector<CommitRecord> ReadVersions(SqlConnection& sql, ObjectId table, Sequence until);
std::optional<CommitRecord> FindVersion(SqlConnection& sql, ObjectId table, TableVersion version);
// The newest version committed at or before `time`.
std::optional<CommitRecord> FindVersionAt(SqlConnection& sql, ObjectId table, Instant time);
// The oldest version whose commit is stamped after that time. A clock that was set back can make it
// older than some that are stamped before.
std::optional<TableVersion> FirstVersionAfter(SqlConnection& sql, ObjectId table, Instant time);

enum class LogPart { kDelta, kChange };
// Visits one part of each commit after `from`, up to `until`. Returns false, perhaps after some
// visits, if VACUUM has removed any of them.
bool ReadLog(SqlConnection& sql, ObjectId table, LogPart part, LogPosition from, Sequence until,
             const std::function<void(LogPosition, const std::string&)>& visit);

struct Checkpoint {
  Sequence sequence{};
  std::string snapshot;
};
// The newest one in (after, until].
std::optional<Checkpoint> ReadCheckpoint(SqlConnection& sql, ObjectId table, Sequence after,
                                         Sequence until);
void WriteCheckpoint(SqlConnection& sql, ObjectId table, const Checkpoint& checkpoint);

// Forgets all before `horizon` but the commits in `kept`. These and the horizon need checkpoints.
void ExpireHistory(SqlConnection& sql, ObjectId table, Sequence horizon,
                   const std::vector<Sequence>& kept);
// The horizon of the last expiry, or zero if there was none.
LogPosition ReadLastExpiry(SqlConnection& sql, ObjectId table);
// Visits every delta that remains, and the checkpoints that stand in for the expired ones.
void ReadAllDeltas(SqlConnection& sql, ObjectId table,
                   const std::function<void(const std::string&)>& visit);
// Removes every record of a dropped table but its jobs.
void ForgetTable(SqlConnection& sql, ObjectId table);

}  // namespace upwell
