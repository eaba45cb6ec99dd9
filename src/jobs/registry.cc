#include "jobs/registry.h"

#include "base/text.h"

namespace upwell {
namespace {

constexpr Duration kLease = std::chrono::seconds(30);
constexpr Duration kRenewalMargin = std::chrono::seconds(25);
constexpr std::chrono::milliseconds kHeartbeat{200};
// A claim that is lost with the power had no holder left, and nothing published under it.
constexpr Durability kClaimDurability = Durability::kWithNextCommit;

}  // namespace

JobRecord NewJob(Transaction& transaction, const JobTarget& target, const char* starter,
                 const JobRequest& request) {
  JobRecord job;
  job.target = target;
  ObjectPtr table = transaction.objects().Find(target.table);
  job.table_name = table ? table->name.ToString() : "(dropped table)";
  if (target.kind == JobKind::kColumnRefresh) {
    job.column_name = transaction.Table(target.table)->schema->Get(target.field).name;
  }
  job.started_by = starter;
  job.state = job_state::kQueued;
  job.is_partial = request.cells.rows.has_value();
  job.created_at = transaction.store().Now();
  job.request = ToBytes(request);
  return job;
}

// A write that takes the job or lets it go. If it fails, nobody here will run the job.
template <typename Work>
auto Registry::WriteHolder(const JobRecord& job, const Work& work, Durability durability) {
  try {
    return store_.catalog().Write(work, durability);
  } catch (const Error&) {
    std::scoped_lock lock(mutex_);
    dropped_.insert(job.job_id());
    throw;
  }
}

// An attempt that failed may have had the id that this job has now.
void Registry::Undrop(const JobRecord& job) {
  std::scoped_lock lock(mutex_);
  dropped_.erase(job.job_id());
}

void Registry::Submit(JobRecord& job) {
  Hold(job);
  WriteHolder(job, [&](SqlConnection& sql) {
    InsertJob(sql, job);
    Undrop(job);
  });
}

bool Registry::TryClaim(JobRecord& job) {
  std::set<JobTarget> same_work = SameWorkAs(job.target);
  return WriteHolder(
      job, [&](SqlConnection& sql) { return Claim(sql, job, same_work); }, kClaimDurability);
}

bool Registry::TryClaimIfUnchanged(JobRecord& job, std::optional<JobId> last_job) {
  std::set<JobTarget> same_work = SameWorkAs(job.target);
  return WriteHolder(
      job,
      [&](SqlConnection& sql) {
        return ReadTargetHistory(sql, job.target).last_job == last_job &&
               Claim(sql, job, same_work);
      },
      kClaimDurability);
}

// Outputs of one call take turns, so that the call is paid for once. So do all the jobs of a view,
// since a refresh relies on where its rows are.
std::set<JobTarget> Registry::SameWorkAs(const JobTarget& target) const {
  std::set<JobTarget> targets = {target};
  DatabaseState state = store_.Known();
  ObjectPtr table = state.objects->Find(target.table);
  if (table && table->kind == ObjectKind::kMaterializedView) {
    for (JobKind kind : {JobKind::kViewRefresh, JobKind::kOptimize, JobKind::kVacuum}) {
      targets.insert({kind, target.table});
    }
  }
  if (target.kind != JobKind::kColumnRefresh || !table) return targets;
  SchemaPtr schema = store_.Load(target.table, state.sequence)->schema;
  const Field* field = schema->Find(target.field);
  if (field == nullptr || !field->computation) return targets;
  for (const Field* sibling : schema->Siblings(*field))
    targets.insert({target.kind, target.table, sibling->id});
  return targets;
}

bool Registry::Claim(SqlConnection& sql, JobRecord& job, const std::set<JobTarget>& same_work) {
  bool is_available = job.id == 0;
  for (const JobRecord& other : Reclaim(sql)) {
    if (same_work.contains(other.target) && other.state == job_state::kInProgress) return false;
    is_available |= other.id == job.id && (!other.owner || IsOurs(other));
  }
  if (!is_available) return false;
  Hold(job);
  job.state = job_state::kInProgress;
  job.started_at = store_.Now();
  job.id == 0 ? InsertJob(sql, job) : UpdateJob(sql, job);
  Undrop(job);
  return true;
}

void Registry::Hold(JobRecord& job) const {
  job.owner = store_.presence().owner();
  job.lease_expires_at = store_.Now() + kLease;
}

// A job's duration decides the rest after it, so a jump of the clock or a suspension must not
// count.
void Registry::DiscountJumps(JobRecord& job) const {
  std::scoped_lock lock(mutex_);
  auto watched = watched_.find(job.job_id());
  if (!job.finished_at || watched == watched_.end()) return;
  auto longest = std::chrono::steady_clock::now() - watched->second.since + std::chrono::seconds(1);
  job.started_at = std::max<std::optional<Instant>>(
      job.started_at, *job.finished_at - std::chrono::duration_cast<Duration>(longest));
}

bool Registry::IsOurs(const std::optional<JobRecord>& stored) const {
  return stored && !stored->finished_at && stored->owner == store_.presence().owner();
}

bool Registry::IsAbandoned(const JobRecord& job) const {
  if (IsOurs(job)) {
    std::scoped_lock lock(mutex_);
    return dropped_.contains(job.job_id()) && !watched_.contains(job.job_id());
  }
  return job.owner &&
         (job.lease_expires_at < store_.Now() || !store_.presence().IsAlive(*job.owner));
}

void Registry::Save(SqlConnection& sql, const JobRecord& job) const {
  if (!IsOurs(FindJob(sql, job.job_id()))) {
    throw InterruptedError(Concat("Job ", job.id, " was canceled or taken over."));
  }
  JobRecord renewed = job;
  Hold(renewed);
  DiscountJumps(renewed);
  UpdateJob(sql, renewed);
}

void Registry::Release(JobRecord& job, std::string_view state, const std::string& error) {
  job = WriteHolder(job, [&](SqlConnection& sql) {
    // The stored record, since only the progress that was committed counts.
    JobRecord stored = FindJob(sql, job.job_id()).value();
    if (!IsOurs(stored)) return stored;
    stored.state = state;
    stored.error = error;
    stored.failed_to_load = job.failed_to_load;
    stored.owner.reset();
    if (state != job_state::kQueued) stored.finished_at = store_.Now();
    if (stored.started_at) DiscountJumps(stored);
    UpdateJob(sql, stored);
    return stored;
  });
}

void Registry::Cancel(JobId id) {
  store_.catalog().Write([&](SqlConnection& sql) {
    std::optional<JobRecord> job = FindJob(sql, id);
    if (!job) throw InvalidStatementError(Concat("There is no job ", Number(id), "."));
    if (job->finished_at) return;
    job->state = job_state::kCanceled;
    job->finished_at = store_.Now();
    UpdateJob(sql, *job);
  });
  std::scoped_lock lock(mutex_);
  if (auto watched = watched_.find(id); watched != watched_.end())
    watched->second.monitor->Cancel();
}

std::vector<JobRecord> Registry::ReclaimAbandoned() {
  std::vector<JobRecord> jobs = store_.catalog().Use(ReadUnfinishedJobs);
  if (std::ranges::none_of(jobs, [&](const JobRecord& job) { return IsAbandoned(job); }))
    return jobs;
  return store_.catalog().Write([&](SqlConnection& sql) { return Reclaim(sql); });
}

std::vector<JobRecord> Registry::Reclaim(SqlConnection& sql) const {
  std::vector<JobRecord> unfinished;
  for (JobRecord& job : ReadUnfinishedJobs(sql)) {
    if (IsAbandoned(job)) {
      JobRecord ended = job;
      ended.state = job_state::kTimedOut;
      ended.error = "Its process died or stopped renewing its lease.";
      ended.finished_at = store_.Now();
      UpdateJob(sql, ended);
      if (job.started_by != started_by::kManual) continue;
      job.state = job_state::kQueued;
      job.reason = Concat("takes over from job ", ended.id);
      job.rows_done = job.rows_failed = 0;
      job.owner.reset();
      InsertJob(sql, job);
    }
    unfinished.push_back(std::move(job));
  }
  return unfinished;
}

void Registry::Archive(const OptionReader& settings) {
  if (!settings.Flag("job_registry.archive_enabled")) return;
  Instant cutoff = store_.Now() - settings.Seconds("job_registry.archive_after_seconds").value();
  if (store_.catalog().Use([&](SqlConnection& sql) { return HasJobsToArchive(sql, cutoff); })) {
    store_.catalog().Write([&](SqlConnection& sql) { ArchiveJobs(sql, cutoff); });
  }
}

JobRecord Registry::Get(JobId id) {
  auto job = store_.catalog().Use([&](SqlConnection& sql) { return FindJob(sql, id); });
  if (!job) throw InvalidStatementError(Concat("There is no job ", Number(id), "."));
  return *job;
}

Registry::Watch::Watch(Registry& registry, JobId job, Monitor& monitor)
    : registry_(registry), job_(job) {
  std::scoped_lock lock(registry.mutex_);
  if (!registry.heartbeat_.joinable()) {
    registry.heartbeat_ = std::jthread(std::bind_front(&Registry::Heartbeat, &registry));
  }
  registry.watched_[job] = {&monitor, std::chrono::steady_clock::now()};
  registry.has_work_.notify_one();
}

Registry::Watch::~Watch() {
  std::scoped_lock lock(registry_.mutex_);
  registry_.watched_.erase(job_);
}

void Registry::Heartbeat(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (has_work_.wait(lock, stop, [&] { return !watched_.empty(); }) && !stop.stop_requested()) {
    has_work_.wait_for(lock, stop, kHeartbeat, [] { return false; });
    std::map<JobId, Watched> watched = watched_;
    lock.unlock();
    for (const auto& entry : watched) Renew(entry.first);
    lock.lock();
  }
}

void Registry::Renew(JobId id) try {
  JobRecord job = Get(id);
  if (job.state == job_state::kCanceled || job.state == job_state::kTimedOut) {
    std::scoped_lock lock(mutex_);
    if (auto watched = watched_.find(id); watched != watched_.end())
      watched->second.monitor->Cancel();
  } else if (job.lease_expires_at < store_.Now() + kRenewalMargin) {
    store_.catalog().Write([&](SqlConnection& sql) {
      RenewLease(sql, id, store_.presence().owner(), store_.Now() + kLease);
    });
  }
} catch (const Error&) {
  return;  // The next beat tries again, and the job's own commits report a lasting fault.
}

}  // namespace upwell
