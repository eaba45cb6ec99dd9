#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "jobs/agenda.h"
#include "jobs/runner.h"

namespace upwell {

// Starts due work in the background. Any number of these may serve one database.
class Scheduler {
 public:
  Scheduler(Store& store, Runner& runner);

  void Start();
  // Makes it look again now. Thread-safe.
  void Wake();
  void Stop();

 private:
  void Loop(const std::stop_token& stop);
  void Pass();
  void StartQueuedJobs();
  void StartDueOutputs(Transaction& transaction);
  void StartMaintenance(Transaction& transaction);
  bool ShouldLetInputsFinish(const Agenda& agenda, const AgendaItem& item, JobId due_since) const;
  void TryStart(Transaction& transaction, const JobTarget& target, const TargetHistory& history);
  bool HasRoom();
  void LookAgainAt(Instant time) { next_look_ = std::min(next_look_, time); }

  Store& store_;
  Runner& runner_;
  Presence::Hold announcement_;

  // These belong to the scheduler's thread.
  CatalogState seen_;
  Instant last_look_;
  Instant next_look_;
  Instant next_maintenance_;
  Instant next_archival_;
  bool is_watching_jobs_ = false;
  // The last job id at the time each view became due.
  std::map<JobTarget, JobId> due_since_;

  std::mutex mutex_;
  std::condition_variable_any woken_;
  bool is_woken_ = true;
  std::shared_ptr<void> listener_;  // Null if other processes' commits must be polled for.
  std::jthread thread_;
};

}  // namespace upwell
