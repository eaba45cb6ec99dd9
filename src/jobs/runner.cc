#include "jobs/runner.h"

#include "base/text.h"
#include "catalog/access.h"
#include "derived/function_definition.h"
#include "derived/outputs.h"
#include "upwell/sqlstate.h"

namespace upwell {
namespace {

bool HasWork(Transaction& transaction, const JobTarget& target, const CellChoice& cells) {
  std::optional<Output> output = DescribeOutput(transaction, target);
  if (!output) return false;
  if (target.kind == JobKind::kViewRefresh) return output->is_behind || output->is_volatile;
  SnapshotPtr table = transaction.Table(target.table);
  return std::ranges::any_of(table->fragments, [&](const FragmentPtr& fragment) {
    return !ChosenCells(transaction.store().reader(), *fragment, target.field, cells).empty();
  });
}

// Work that nobody asked for is put down to whoever defined its table.
std::string AuthorOf(Store& store, const JobRecord& job, const JobRequest& request) {
  std::shared_ptr<const ObjectSet> objects = store.Known().objects;
  ObjectPtr table = objects->Find(job.target.table);
  return request.author.empty() && table ? Access::OfDefiner(objects, *table).name()
                                         : request.author;
}

}  // namespace

JobOutcome Runner::Run(JobRecord job, Monitor& monitor, const JobListener& listener) {
  if (job.id == 0 && !registry_.TryClaim(job)) registry_.Submit(job);
  JobOutcome outcome{std::move(job)};
  Registry::Watch watch(registry_, outcome.job.job_id(), monitor);
  try {
    if (listener) listener(outcome.job.job_id());
    if (AwaitTurn(outcome.job, monitor)) Perform(outcome, monitor, listener);
  } catch (const InterruptedError&) {
    bool was_ended_elsewhere = registry_.Get(outcome.job.job_id()).finished_at.has_value();
    registry_.Release(outcome.job, is_closing_ ? job_state::kQueued : job_state::kCanceled, "");
    if (!was_ended_elsewhere) throw;
  } catch (const std::exception& error) {
    outcome.job.failed_to_load = IsFailureToLoad(error);
    try {
      registry_.Release(outcome.job, job_state::kFailed, error.what());
    } catch (const Error& unrecorded) {
      // Some of its work may have landed, which other errors would deny.
      throw JobFailedError(Concat("Job ", outcome.job.id, " failed: ", error.what(),
                                  " That could not be recorded: ", unrecorded.what()));
    }
  }
  return outcome;
}

bool Runner::AwaitTurn(JobRecord& job, Monitor& monitor) {
  while (job.state == job_state::kQueued && !registry_.TryClaim(job)) {
    for (int pause = 0; pause < 5; ++pause) monitor.Pause();
    job = registry_.Get(job.job_id());
    if (job.finished_at || job.state != job_state::kQueued) return false;
  }
  return true;
}

void Runner::Perform(JobOutcome& outcome, Monitor& monitor, const JobListener& listener) {
  JobRecord& job = outcome.job;
  auto request = FromBytes<JobRequest>(job.request);
  TaskContext context{store_, evaluator_, ray_, registry_, monitor, AuthorOf(store_, job, request)};
  switch (job.target.kind) {
    case JobKind::kColumnRefresh:
      if (job.started_by == started_by::kManual) RunInputs(job, request, monitor, listener);
      RefreshColumn(context, job, request);
      break;
    case JobKind::kViewRefresh:
      if (request.cascade) RunInputs(job, request, monitor, listener);
      RefreshView(context, job, request);
      break;
    case JobKind::kOptimize:
      OptimizeTable(context, job, request);
      break;
    case JobKind::kVacuum:
      outcome.vacuum = VacuumTable(context, job, request);
      break;
  }
}

// Each output that the target reads, at any depth, is a job of its own if it has work.
void Runner::RunInputs(const JobRecord& job, const JobRequest& request, Monitor& monitor,
                       const JobListener& listener) {
  JobRequest input_request{.cells = {request.cells.rows, false, request.cells.retry_failed},
                           .author = request.author};
  std::vector<Output> inputs;
  {
    Transaction transaction(store_);
    inputs = WithInputs(transaction, {job.target});
  }
  for (const Output& input : inputs) {
    if (input.target == job.target) break;
    std::optional<JobRecord> input_job;
    {
      Transaction transaction(store_);
      if (HasWork(transaction, input.target, input_request.cells)) {
        input_job = NewJob(transaction, input.target, started_by::kManual, input_request);
      }
    }
    if (!input_job) continue;
    JobRecord ended = Run(*input_job, monitor, listener).job;
    // Failed rows pass their failure on. Any other fault leaves nothing to compute from.
    if (ended.rows_failed == 0)
      RequireSuccess(ended, ended.failed_to_load ? sqlstate::kCouldNotLoad : "");
    if (listener) listener(job.job_id());
  }
}

void Runner::Start(JobRecord job) {
  std::scoped_lock lock(mutex_);
  if (is_closing_) return registry_.Release(job, job_state::kQueued, "");
  background_.remove_if([](const Background& entry) { return entry.is_done.load(); });
  Background& entry = background_.emplace_back();
  entry.thread = std::jthread([this, &entry, job = std::move(job)] {
    try {
      Run(job, entry.monitor);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // Either the job is queued again, or the catalog cannot be written and its lease runs out.
    }
    if (on_finish_) on_finish_();
    entry.is_done = true;
  });
}

size_t Runner::CountStartedWithin(std::chrono::steady_clock::duration age) {
  std::scoped_lock lock(mutex_);
  return std::ranges::count_if(background_, [&](const Background& entry) {
    return !entry.is_done && std::chrono::steady_clock::now() - entry.started < age;
  });
}

void Runner::Close() {
  std::list<Background> stopping;
  {
    std::scoped_lock lock(mutex_);
    is_closing_ = true;
    stopping.swap(background_);
  }
  for (Background& entry : stopping) entry.monitor.Cancel();
}

void RequireSuccess(const Job& job, std::string_view sqlstate) {
  if (job.state == job_state::kSucceeded) return;
  throw JobFailedError(Concat("Job ", job.id, " (", job.kind, " of ", job.table_name,
                              job.column_name ? "." + *job.column_name : "", ") ",
                              job.state == job_state::kCanceled ? "was canceled" : job.state,
                              job.error.empty() ? "." : ": " + job.error),
                       sqlstate);
}

}  // namespace upwell
