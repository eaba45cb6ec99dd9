#include "catalog/job_records.h"

#include <algorithm>
#include <array>

namespace upwell {
namespace {

constexpr std::array<std::string_view, 4> kKindNames = {"column_refresh", "view_refresh",
                                                        "optimize", "vacuum"};

constexpr const char* kArchivable = R"(archived = 0 AND finished_at < ? AND id NOT IN
    (SELECT last_success_job_id FROM outputs WHERE last_success_job_id IS NOT NULL))";

std::string_view NameOf(JobKind kind) { return kKindNames.at(static_cast<size_t>(kind)); }

JobKind KindNamed(std::string_view name) {
  return static_cast<JobKind>(std::ranges::find(kKindNames, name) - kKindNames.begin());
}

void NoteActivity(SqlConnection& sql) {
  sql.Run("UPDATE state SET job_activity = job_activity + 1");
}

void EnsureHistory(SqlConnection& sql, const JobTarget& target) {
  sql.Run("INSERT INTO outputs (table_id, field_id, kind) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
          {target.table, target.field, NameOf(target.kind)});
}

void RecordOutcome(SqlConnection& sql, const JobRecord& job, Instant finished_at) {
  bool succeeded = job.state == job_state::kSucceeded;
  EnsureHistory(sql, job.target);
  sql.Run(R"(UPDATE outputs SET last_job_id = ?1, last_finished_at = ?2, last_checked_at = ?2,
               last_duration = ?3, failures = CASE WHEN ?4 = 1 THEN 0 ELSE failures + 1 END,
               last_success_job_id = CASE WHEN ?4 = 1 THEN ?1 ELSE last_success_job_id END
             WHERE table_id = ?5 AND field_id = ?6 AND kind = ?7)",
          {job.id, finished_at, finished_at - job.started_at.value_or(finished_at), succeeded,
           job.target.table, job.target.field, NameOf(job.target.kind)});
}

std::vector<JobRecord> SelectJobs(SqlConnection& sql, const std::string& condition,
                                  SqlConnection::Arguments arguments) {
  std::vector<JobRecord> jobs;
  sql.Run(R"(SELECT id, kind, table_id, field_id, table_name, column_name, started_by, is_partial,
                    created_at, state, mode, reason, rows_done, rows_failed, rows_total, error,
                    version, started_at, finished_at, owner, lease_expires_at, request,
                    failed_to_load
             FROM jobs WHERE )" +
              condition,
          arguments, [&](const SqlRow& row) {
            JobRecord& j = jobs.emplace_back();
            row.Into(j.id, j.kind, j.target.table, j.target.field, j.table_name, j.column_name,
                     j.started_by, j.is_partial, j.created_at, j.state, j.mode, j.reason,
                     j.rows_done, j.rows_failed, j.rows_total, j.error, j.version, j.started_at,
                     j.finished_at, j.owner, j.lease_expires_at, j.request, j.failed_to_load);
            j.target.kind = KindNamed(j.kind);
          });
  std::ranges::sort(jobs, {}, &JobRecord::id);
  return jobs;
}

std::map<JobTarget, TargetHistory> SelectHistories(SqlConnection& sql, const std::string& condition,
                                                   SqlConnection::Arguments arguments) {
  std::map<JobTarget, TargetHistory> histories;
  sql.Run(R"(SELECT o.kind, o.table_id, o.field_id, o.last_job_id, o.last_success_job_id,
                    j.finished_at, o.last_checked_at, o.last_finished_at, o.last_duration, o.failures
             FROM outputs o LEFT JOIN jobs j ON j.id = o.last_success_job_id )" +
              condition,
          arguments, [&](const SqlRow& row) {
            std::string kind;
            JobTarget target;
            TargetHistory h;
            row.Into(kind, target.table, target.field, h.last_job, h.last_success_job,
                     h.last_success_at, h.last_checked_at, h.last_finished_at, h.last_duration,
                     h.failures);
            target.kind = KindNamed(kind);
            histories[target] = h;
          });
  return histories;
}

}  // namespace

void InsertJob(SqlConnection& sql, JobRecord& job) {
  sql.Run("UPDATE state SET last_job_id = last_job_id + 1");
  job.id = Number(ReadLastJobId(sql));
  job.kind = NameOf(job.target.kind);
  sql.Run(R"(INSERT INTO jobs (id, kind, table_id, field_id, table_name, column_name, started_by,
                               is_partial, created_at, state, request)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?))",
          {job.id, job.kind, job.target.table, job.target.field, job.table_name, job.column_name,
           job.started_by, job.is_partial, job.created_at, job.state, SqlBytes{job.request}});
  UpdateJob(sql, job);
}

void UpdateJob(SqlConnection& sql, const JobRecord& j) {
  sql.Run(R"(UPDATE jobs SET state = ?, mode = ?, reason = ?, rows_done = ?, rows_failed = ?,
               rows_total = ?, error = ?, version = ?, started_at = ?, finished_at = ?, owner = ?,
               lease_expires_at = ?, request = ?, failed_to_load = ? WHERE id = ?)",
          {j.state, j.mode, j.reason, j.rows_done, j.rows_failed, j.rows_total, j.error, j.version,
           j.started_at, j.finished_at, j.owner, j.lease_expires_at,
           SqlBytes{j.finished_at ? std::string_view() : j.request}, j.failed_to_load, j.id});
  // A job that was taken over says nothing of its target, and its successor need not back off.
  if (j.finished_at && !j.is_partial && j.state != job_state::kTimedOut) {
    RecordOutcome(sql, j, *j.finished_at);
  }
  NoteActivity(sql);
}

void RenewLease(SqlConnection& sql, JobId job, OwnerId owner, Instant expires_at) {
  sql.Run("UPDATE jobs SET lease_expires_at = ? WHERE id = ? AND owner = ? AND finished_at IS NULL",
          {expires_at, job, owner});
}

std::optional<JobRecord> FindJob(SqlConnection& sql, JobId id) {
  std::vector<JobRecord> jobs = SelectJobs(sql, "id = ?", {id});
  return jobs.empty() ? std::nullopt : std::optional(std::move(jobs.front()));
}

std::vector<JobRecord> ReadJobs(SqlConnection& sql, bool archived, std::optional<JobId> only) {
  if (only) return SelectJobs(sql, "archived = ? AND id = ?", {archived, *only});
  return SelectJobs(sql, "archived = ?", {archived});
}

std::vector<JobRecord> ReadUnfinishedJobs(SqlConnection& sql) {
  return SelectJobs(sql, "archived = 0 AND finished_at IS NULL", {});
}

JobId ReadLastJobId(SqlConnection& sql) {
  return sql.Scalar<JobId>("SELECT last_job_id FROM state").value_or(JobId{});
}

void ArchiveJobs(SqlConnection& sql, Instant cutoff) {
  sql.Run(std::string("UPDATE jobs SET archived = 1 WHERE ") + kArchivable, {cutoff});
}

bool HasJobsToArchive(SqlConnection& sql, Instant cutoff) {
  return sql
      .Scalar<bool>(std::string("SELECT 1 FROM jobs WHERE ") + kArchivable + " LIMIT 1", {cutoff})
      .has_value();
}

std::map<JobTarget, TargetHistory> ReadTargetHistories(SqlConnection& sql) {
  return SelectHistories(sql, "", {});
}

TargetHistory ReadTargetHistory(SqlConnection& sql, const JobTarget& target) {
  return SelectHistories(sql, "WHERE o.table_id = ? AND o.field_id = ? AND o.kind = ?",
                         {target.table, target.field, NameOf(target.kind)})[target];
}

void RecordCheck(SqlConnection& sql, const JobTarget& target, Instant now) {
  EnsureHistory(sql, target);
  sql.Run("UPDATE outputs SET last_checked_at = ? WHERE table_id = ? AND field_id = ? AND kind = ?",
          {now, target.table, target.field, NameOf(target.kind)});
  NoteActivity(sql);
}

void EraseJobErrors(SqlConnection& sql, ObjectId table) {
  sql.Run("UPDATE jobs SET error = 'Erased by VACUUM.' WHERE table_id = ? AND error <> ''",
          {table});
}

}  // namespace upwell
