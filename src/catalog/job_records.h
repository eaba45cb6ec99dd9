#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/ids.h"
#include "catalog/sql_connection.h"
#include "upwell/job.h"

namespace upwell {

enum class JobKind { kColumnRefresh, kViewRefresh, kOptimize, kVacuum };

namespace job_state {
inline constexpr std::string_view kQueued = "queued";
inline constexpr std::string_view kInProgress = "in_progress";
inline constexpr std::string_view kSucceeded = "succeeded";
inline constexpr std::string_view kFailed = "failed";
inline constexpr std::string_view kCanceled = "canceled";
inline constexpr std::string_view kTimedOut = "timed_out";
}  // namespace job_state

// What a job works on. At most one job for each target runs at a time.
struct JobTarget {
  JobKind kind{};
  ObjectId table{};
  FieldId field{};  // For a column refresh.
  auto operator<=>(const JobTarget&) const = default;
};

struct JobRecord : Job {
  JobTarget target;
  // Narrowed by WHERE, so its success says nothing of the column as a whole.
  bool is_partial = false;
  // It failed since its process could not load a function, which another process may.
  bool failed_to_load = false;
  std::optional<OwnerId> owner;
  std::optional<Instant> lease_expires_at;
  std::string request;

  JobId job_id() const { return JobId{id}; }
};

// What pacing needs to know of a target's past.
struct TargetHistory {
  std::optional<JobId> last_job;  // The last to finish, partial ones aside.
  std::optional<JobId> last_success_job;
  std::optional<Instant> last_success_at;
  std::optional<Instant> last_checked_at;
  std::optional<Instant> last_finished_at;
  Duration last_duration{};
  int64_t failures = 0;  // Since the last success.
};

// Gives the job its id.
void InsertJob(SqlConnection& sql, JobRecord& job);
// Saves the job's state and progress, and its target's history if it has finished.
void UpdateJob(SqlConnection& sql, const JobRecord& job);
void RenewLease(SqlConnection& sql, JobId job, OwnerId owner, Instant expires_at);

std::optional<JobRecord> FindJob(SqlConnection& sql, JobId id);
std::vector<JobRecord> ReadJobs(SqlConnection& sql, bool archived, std::optional<JobId> only);
std::vector<JobRecord> ReadUnfinishedJobs(SqlConnection& sql);
JobId ReadLastJobId(SqlConnection& sql);

// Archives jobs that finished before the cutoff, but for each target's last success.
void ArchiveJobs(SqlConnection& sql, Instant cutoff);
bool HasJobsToArchive(SqlConnection& sql, Instant cutoff);

std::map<JobTarget, TargetHistory> ReadTargetHistories(SqlConnection& sql);
TargetHistory ReadTargetHistory(SqlConnection& sql, const JobTarget& target);
void RecordCheck(SqlConnection& sql, const JobTarget& target, Instant now);

// Error messages can quote values, so erasing a table's data erases these too.
void EraseJobErrors(SqlConnection& sql, ObjectId table);

}  // namespace upwell
