#include "jobs/agenda.h"

#include "base/text.h"
#include "jobs/registry.h"

namespace upwell {

namespace {

// The history, less what should hold nothing back.
TargetHistory AsItBindsHere(Store& store, const Output& output, TargetHistory history) {
  // After a shorter job the rest is too brief to be worth a look at its record.
  constexpr Duration kLongJob = std::chrono::milliseconds(100);
  bool may_be_foreign_failure = history.failures > 0 && output.may_load_here;
  if (!may_be_foreign_failure && (history.last_duration < kLongJob || !output.is_behind))
    return history;
  std::optional<JobRecord> last = store.catalog().Use(
      [&](auto& sql) { return FindJob(sql, history.last_job.value_or(JobId())); });
  if (!last) return history;
  // Another process's failure to load a function says nothing of this one.
  if (may_be_foreign_failure && last->rows_failed == 0 && last->failed_to_load) {
    history.failures = 0;
    history.last_duration = {};
  }
  // The rest bounds the scheduler's own work, so it follows the size of the work that is waiting.
  if (last->started_by != started_by::kAuto) history.last_duration = {};
  if (auto pending = static_cast<int64_t>(output.pending_rows);
      output.column_name && pending < last->rows_done) {
    history.last_duration = std::chrono::duration_cast<Duration>(
        history.last_duration *
        (static_cast<double>(pending) / static_cast<double>(last->rows_done)));
  }
  return history;
}

}  // namespace

bool IsStillDue(Transaction& transaction, const JobTarget& target) {
  if (transaction.store().Sync().sequence == transaction.sequence()) return true;
  Transaction newer(transaction.store());
  std::optional<Output> output = DescribeOutput(newer, target);
  return output && (output->is_behind || output->is_volatile);
}

Agenda::Agenda(Transaction& transaction, std::vector<Output> outputs, bool on_demand) {
  if (outputs.empty()) return;
  std::map<JobTarget, TargetHistory> histories;
  std::map<JobTarget, std::optional<JobId>> running;
  transaction.store().catalog().Read([&](SqlConnection& sql) {
    if (outputs.size() == 1) {
      histories[outputs[0].target] = ReadTargetHistory(sql, outputs[0].target);
    } else {
      histories = ReadTargetHistories(sql);
    }
    for (const JobRecord& job : ReadUnfinishedJobs(sql)) {
      if (job.state == job_state::kInProgress) running[job.target] = job.job_id();
    }
  });
  PacingContext context{transaction.store().Now(),
                        transaction.settings().Flag("column_refresh.enabled"), on_demand};
  for (Output& output : outputs) {
    JobTarget target = output.target;
    Pacing pacing =
        Pace(output, AsItBindsHere(transaction.store(), output, histories[target]), context);
    bool is_fresh = !output.is_behind && pacing.verdict != Pacing::Verdict::kRun &&
                    std::ranges::all_of(output.inputs, [&](const JobTarget& input) {
                      return !index_.contains(input) || Get(input).is_fresh;
                    });
    index_[target] = items_.size();
    items_.push_back({std::move(output), histories[target], pacing, running[target], is_fresh});
  }
}

std::string Agenda::WaitingFor(const AgendaItem& item, bool has_scheduler) const {
  if (item.is_fresh) return "";
  if (item.running_job) return Concat("job ", Number(*item.running_job), ", which is in progress");
  if (!item.pacing.waiting_for.empty()) return item.pacing.waiting_for;
  if (item.pacing.verdict == Pacing::Verdict::kRun) {
    return has_scheduler ? "its turn in the scheduler" : "a scheduler or CALL run_due()";
  }
  for (const JobTarget& target : item.output.inputs) {
    const AgendaItem& input = Get(target);
    if (input.is_fresh) continue;
    return Concat("its input ", input.output.Name(), " (", WaitingFor(input, has_scheduler), ")");
  }
  return "its inputs";
}

}  // namespace upwell
