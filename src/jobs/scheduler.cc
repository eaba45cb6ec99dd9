#include "jobs/scheduler.h"

#include <utility>

namespace upwell {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;
using std::chrono::steady_clock;
using Verdict = Pacing::Verdict;

// How soon another process's commit is noticed.
constexpr milliseconds kPollInterval{40};
// The same where the catalog announces commits, in case an announcement is lost.
constexpr seconds kNotifiedPollInterval{5};
// How soon a dead process's job is noticed, or a failed pass tried again.
constexpr milliseconds kWatchInterval{500};
constexpr milliseconds kMinRest{2};
constexpr seconds kArchivalInterval{1};
constexpr seconds kMaintenanceInterval{30};
constexpr seconds kVacuumInterval{3600};
// A job older than this gives up its place, so that slow jobs never starve the rest.
constexpr seconds kQuickJob{1};
constexpr size_t kMaxJobs = 64;

bool MayRunUnasked(Store& store, const JobTarget& target) {
  if (target.kind != JobKind::kColumnRefresh && target.kind != JobKind::kViewRefresh) return true;
  Transaction transaction(store);
  // A job that a user queued runs its inputs too.
  return std::ranges::all_of(WithInputs(transaction, {target}), [](const Output& output) {
    return output.untrusted_function.empty();
  });
}

}  // namespace

Scheduler::Scheduler(Store& store, Runner& runner)
    : store_(store),
      runner_(runner),
      announcement_(store.presence().AnnounceScheduler()),
      next_maintenance_(store.Now() + kMaintenanceInterval) {}

void Scheduler::Start() {
  listener_ = store_.backend().Listen([this] { Wake(); });
  thread_ = std::jthread(std::bind_front(&Scheduler::Loop, this));
}

void Scheduler::Wake() {
  std::scoped_lock lock(mutex_);
  if (!std::exchange(is_woken_, true)) woken_.notify_one();
}

void Scheduler::Stop() {
  thread_ = {};
  listener_.reset();
  announcement_.reset();
}

void Scheduler::Loop(const std::stop_token& stop) {
  auto last_pass = steady_clock::now();
  auto last_poll = last_pass;
  while (!stop.stop_requested()) {
    bool is_woken = false;
    {
      std::unique_lock lock(mutex_);
      woken_.wait_for(lock, stop, kPollInterval, [&] { return is_woken_; });
      is_woken = std::exchange(is_woken_, false);
    }
    auto started = steady_clock::now();
    try {
      CatalogState state = seen_;
      if (is_woken || !listener_ || started > last_poll + kNotifiedPollInterval) {
        state = store_.catalog().Use(ReadState);
        last_poll = started;
      }
      Instant now = store_.Now();
      if (!is_woken && state == seen_ && now < next_look_ && now >= last_look_ &&
          !(is_watching_jobs_ && started > last_pass + kWatchInterval)) {
        continue;
      }
      seen_ = state;
      last_look_ = now;
      last_pass = started;
      Pass();
    } catch (const std::exception&) {
      // Nobody is here to tell. Whoever uses the database meets the same fault, with its message.
      is_watching_jobs_ = true;
    }
    // Under a stream of commits, looking takes at most a quarter of this thread.
    std::this_thread::sleep_for(std::clamp<steady_clock::duration>(
        3 * (steady_clock::now() - started), kMinRest, kPollInterval));
  }
}

void Scheduler::Pass() {
  Instant now = store_.Now();
  next_look_ = Instant::max();
  is_watching_jobs_ = false;
  StartQueuedJobs();
  Transaction transaction(store_);
  StartDueOutputs(transaction);
  if (now >= next_maintenance_ || now + kMaintenanceInterval < next_maintenance_) {
    next_maintenance_ = now + kMaintenanceInterval;
    StartMaintenance(transaction);
  }
  if (now >= next_archival_ || now + kArchivalInterval < next_archival_) {
    next_archival_ = now + kArchivalInterval;
    runner_.registry().Archive(transaction.settings());
  }
  Duration archive_after =
      transaction.settings().Seconds("job_registry.archive_after_seconds").value();
  LookAgainAt(std::min(next_maintenance_, std::max(next_archival_, now + archive_after)));
}

void Scheduler::StartQueuedJobs() {
  for (JobRecord& job : runner_.registry().ReclaimAbandoned()) {
    is_watching_jobs_ = true;
    if (!job.owner && HasRoom() && MayRunUnasked(store_, job.target) &&
        runner_.registry().TryClaim(job))
      runner_.Start(job);
  }
}

void Scheduler::StartDueOutputs(Transaction& transaction) {
  Agenda agenda(transaction, AllOutputs(transaction));
  std::vector<const AgendaItem*> due;
  std::vector<JobTarget> checked;
  std::map<JobTarget, JobId> still_due;
  std::optional<JobId> last_job;
  for (const AgendaItem& item : agenda.items()) {
    const JobTarget& target = item.output.target;
    if (item.running_job) continue;
    if (item.pacing.verdict == Verdict::kRun || item.pacing.verdict == Verdict::kCheck) {
      if (!last_job) last_job = store_.catalog().Use(ReadLastJobId);
      JobId since = due_since_.try_emplace(target, *last_job).first->second;
      if (ShouldLetInputsFinish(agenda, item, since)) {
        still_due[target] = since;
      } else if (item.pacing.verdict == Verdict::kCheck) {
        checked.push_back(target);
      } else {
        due.push_back(&item);
      }
    } else if (item.pacing.next_eligible_at > last_look_) {
      LookAgainAt(*item.pacing.next_eligible_at);
    }
  }
  // The longest rested first, in case there is not room for all.
  std::ranges::stable_sort(due, {}, [](const AgendaItem* item) { return item->history.last_job; });
  for (const AgendaItem* item : due) {
    const JobTarget& target = item->output.target;
    if (!HasRoom()) {
      still_due[target] = due_since_[target];
    } else if (IsStillDue(transaction, target)) {
      TryStart(transaction, target, item->history);
    }
  }
  due_since_ = std::move(still_due);
  if (checked.empty()) return;
  store_.catalog().Write([&](SqlConnection& sql) {
    for (const JobTarget& view : checked) RecordCheck(sql, view, last_look_);
  });
}

// Waits for one pass of each input that is about to run, and no more, so that steady writes cannot
// starve it.
bool Scheduler::ShouldLetInputsFinish(const Agenda& agenda, const AgendaItem& item,
                                      JobId due_since) const {
  return std::ranges::any_of(item.output.inputs, [&](const JobTarget& target) {
    const AgendaItem& input = agenda.Get(target);
    if (input.is_fresh || input.history.last_job > due_since) return false;
    if (input.running_job || input.pacing.verdict == Verdict::kRun) return true;
    bool is_held_back =
        !input.output.auto_refresh_enabled || !input.output.untrusted_function.empty() ||
        input.pacing.verdict == Verdict::kSwitchedOff || input.history.failures > 0 ||
        (input.output.interval && input.pacing.next_eligible_at > last_look_);
    if (is_held_back) return false;
    bool is_resting = input.output.is_behind && input.pacing.next_eligible_at > last_look_;
    return is_resting || ShouldLetInputsFinish(agenda, input, due_since);
  });
}

void Scheduler::StartMaintenance(Transaction& transaction) {
  for (const JobTarget& target : FindMaintenance(transaction)) {
    auto history = store_.catalog().Use([&](auto& sql) { return ReadTargetHistory(sql, target); });
    Duration rest = target.kind == JobKind::kVacuum ? kVacuumInterval : 10 * history.last_duration;
    bool was_clock_set_back = history.last_finished_at > store_.Now();
    bool is_rested =
        history.last_finished_at <= last_look_ - rest && EndOfBackOff(history) <= last_look_;
    if ((is_rested || was_clock_set_back) && HasRoom()) {
      TryStart(transaction, target, history);
    }
  }
}

void Scheduler::TryStart(Transaction& transaction, const JobTarget& target,
                         const TargetHistory& history) {
  JobRecord job = NewJob(transaction, target, started_by::kAuto);
  if (runner_.registry().TryClaimIfUnchanged(job, history.last_job)) runner_.Start(job);
}

bool Scheduler::HasRoom() {
  bool has_room =
      runner_.CountStartedWithin(kQuickJob) < static_cast<size_t>(store_.threads().limit()) &&
      runner_.CountStartedWithin(steady_clock::duration::max()) < kMaxJobs;
  is_watching_jobs_ |= !has_room;
  return has_room;
}

}  // namespace upwell
