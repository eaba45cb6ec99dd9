#include "jobs/on_demand.h"

#include "base/text.h"
#include "jobs/agenda.h"

namespace upwell {
namespace {

using Verdict = Pacing::Verdict;

class Deadline {
 public:
  explicit Deadline(std::optional<Duration> timeout) : timeout_(timeout) {}
  bool HasPassed() const {
    return timeout_ && std::chrono::duration_cast<Duration>(std::chrono::steady_clock::now() -
                                                            start_) >= *timeout_;
  }

 private:
  std::optional<Duration> timeout_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// Claims a job for the output if it is due. One that is running elsewhere is waited for first.
std::optional<JobRecord> ClaimIfDue(Store& store, Registry& registry, const JobTarget& target,
                                    Monitor& monitor) {
  for (;; monitor.Pause()) {
    Transaction transaction(store);
    std::optional<Output> output = DescribeOutput(transaction, target);
    if (!output) return std::nullopt;
    AgendaItem item = Agenda(transaction, {*output}, /*on_demand=*/true).Get(target);
    if (item.pacing.verdict == Verdict::kCheck) {
      store.catalog().Write([&](SqlConnection& sql) { RecordCheck(sql, target, store.Now()); });
    }
    if (item.pacing.verdict != Verdict::kRun || !IsStillDue(transaction, target)) return {};
    JobRecord job = NewJob(transaction, target, started_by::kAuto);
    if (registry.TryClaimIfUnchanged(job, item.history.last_job)) return job;
  }
}

// Throws if waiting for the item could not end.
void RequireProgress(const Agenda& agenda, const AgendaItem& item, bool has_scheduler,
                     bool has_timeout) {
  bool is_off = item.pacing.verdict == Verdict::kSwitchedOff;
  if (!item.output.is_behind || item.running_job || (!is_off && (has_scheduler || has_timeout))) {
    return;
  }
  std::string reason = agenda.WaitingFor(item, has_scheduler);
  if (!is_off)
    reason = item.output.untrusted_function.empty() ? "no process runs a scheduler"
                                                    : "it needs " + reason;
  throw InvalidStatementError(
      Concat(item.output.Name(), " will not become fresh by itself: ", reason, "."));
}

}  // namespace

std::vector<JobRecord> RunDue(Store& store, Runner& runner, Monitor& monitor,
                              const Runner::JobListener& listener) {
  std::vector<JobRecord> jobs;
  auto run = [&](const JobRecord& job) { jobs.push_back(runner.Run(job, monitor, listener).job); };
  Registry& registry = runner.registry();
  for (JobRecord& job : registry.ReclaimAbandoned()) {
    if (!job.owner && registry.TryClaim(job)) run(job);
  }

  std::vector<Output> outputs;
  {
    Transaction transaction(store);
    outputs = AllOutputs(transaction);
  }
  for (const Output& output : outputs) {
    if (auto job = ClaimIfDue(store, registry, output.target, monitor)) run(*job);
  }

  std::vector<JobRecord> maintenance;
  {
    Transaction transaction(store);
    for (const JobTarget& target : FindMaintenance(transaction)) {
      maintenance.push_back(NewJob(transaction, target, started_by::kAuto));
    }
  }
  for (JobRecord& job : maintenance) {
    if (registry.TryClaim(job)) run(job);
  }
  DatabaseState state = store.Sync();
  registry.Archive(state.settings());
  return jobs;
}

void WaitUntilFresh(Store& store, ObjectId table, std::optional<Duration> timeout, Monitor& monitor,
                    const Runner::JobListener& listener) {
  Deadline deadline(timeout);
  // The outputs are awaited in order. Each is done once it has no work, or a job that began after
  // its inputs were done has succeeded.
  size_t done = 0;
  JobId since = store.catalog().Use(ReadLastJobId);
  for (;; monitor.Pause()) {
    JobId last_job = store.catalog().Use(ReadLastJobId);
    Transaction transaction(store);
    ObjectPtr object = transaction.objects().Find(table);
    if (!object) throw InvalidStatementError("The table was dropped during the wait.");
    Agenda agenda(transaction, WithInputs(transaction, TargetsOf(transaction, *object)));
    const std::vector<AgendaItem>& items = agenda.items();
    if (done < items.size() && items[done].history.last_success_job > since) {
      // Its results may be newer than this snapshot, so the next output needs another look.
      ++done;
      since = store.catalog().Use(ReadLastJobId);
      continue;
    }
    for (; done < items.size() && !items[done].output.is_behind; ++done) {
      since = std::max(since, last_job);
    }
    if (done >= items.size()) return;

    const AgendaItem& item = items[done];
    if (item.history.last_job > since && item.history.failures > 0) {
      JobId failed = item.history.last_job.value_or(since);
      RequireSuccess(store.catalog().Use([&](auto& sql) { return FindJob(sql, failed); }).value());
    }
    bool has_scheduler = store.presence().HasScheduler();
    for (size_t i = done; i < items.size(); ++i) {
      bool is_ours = items[i].output.untrusted_function.empty();
      RequireProgress(agenda, items[i],
                      is_ours ? has_scheduler : store.presence().HasSchedulerElsewhere(),
                      timeout.has_value());
    }
    if (item.running_job) listener(*item.running_job);
    if (deadline.HasPassed()) {
      throw TimedOutError(Concat("Timed out: ", item.output.Name(), " is still waiting for ",
                                 agenda.WaitingFor(item, has_scheduler), "."));
    }
  }
}

JobRecord WaitForJob(Registry& registry, JobId id, std::optional<Duration> timeout,
                     Monitor& monitor) {
  for (Deadline deadline(timeout);; monitor.Pause()) {
    JobRecord job = registry.Get(id);
    if (job.finished_at) {
      RequireSuccess(job);
      return job;
    }
    if (deadline.HasPassed()) {
      throw TimedOutError(Concat("Timed out: job ", job.id, " is still ", job.state, "."));
    }
  }
}

}  // namespace upwell
