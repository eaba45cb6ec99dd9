#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <thread>

#include "base/monitor.h"
#include "catalog/job_records.h"
#include "derived/column_refresh.h"
#include "table/store.h"

namespace upwell {

// All that a job needs beside its target, stored so that any process can run it.
struct JobRequest {
  CellChoice cells;
  bool full = false;
  bool cascade = false;
  std::string order_by;
  std::optional<int64_t> retain_micros;
  std::string author;  // Empty if nobody asked for the job.

  static auto Members(auto& self) {
    return std::tie(self.cells, self.full, self.cascade, self.order_by, self.retain_micros,
                    self.author);
  }
};

namespace started_by {
inline constexpr const char* kManual = "manual";
inline constexpr const char* kAuto = "auto";
inline constexpr const char* kCreate = "create";
}  // namespace started_by

// A record that is not in the registry yet.
JobRecord NewJob(Transaction& transaction, const JobTarget& target, const char* starter,
                 const JobRequest& request = {});

// Who may work on what. A job is held under a lease, which this process renews while it lives, and
// which each of the job's commits checks. Thread-safe.
class Registry {
 public:
  explicit Registry(Store& store) : store_(store) {}

  // Records the job as queued, for this process to run.
  void Submit(JobRecord& job);
  // Makes the job the one in progress for its target, recording it first if it is new. Returns
  // false if another has the target, or if this one has ended or been taken.
  bool TryClaim(JobRecord& job);
  // The same for a new automatic job, unless one has finished since `last_job` was read.
  bool TryClaimIfUnchanged(JobRecord& job, std::optional<JobId> last_job);

  // Saves the job within a commit. Throws InterruptedError if this process no longer holds it.
  void Save(SqlConnection& sql, const JobRecord& job) const;
  // Ends the job, or hands it back to the queue, if this process still holds it.
  void Release(JobRecord& job, std::string_view state, const std::string& error);

  void Cancel(JobId id);
  // Ends the jobs of dead or silent processes, and queues again those that a user asked for.
  // Returns the jobs that are still unfinished.
  std::vector<JobRecord> ReclaimAbandoned();
  void Archive(const OptionReader& settings);
  JobRecord Get(JobId id);

  // While it lives the job's lease is renewed, and the monitor is canceled if the job is.
  class Watch {
   public:
    Watch(Registry& registry, JobId job, Monitor& monitor);
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch();

   private:
    Registry& registry_;
    JobId job_;
  };

 private:
  bool IsAbandoned(const JobRecord& job) const;
  bool IsOurs(const std::optional<JobRecord>& stored) const;
  void Hold(JobRecord& job) const;
  void DiscountJumps(JobRecord& job) const;
  template <typename Work>
  auto WriteHolder(const JobRecord& job, const Work& work,
                   Durability durability = Durability::kAtOnce);
  void Undrop(const JobRecord& job);
  std::set<JobTarget> SameWorkAs(const JobTarget& target) const;
  bool Claim(SqlConnection& sql, JobRecord& job, const std::set<JobTarget>& same_work);
  std::vector<JobRecord> Reclaim(SqlConnection& sql) const;
  void Heartbeat(const std::stop_token& stop);
  void Renew(JobId id);

  Store& store_;
  mutable std::mutex mutex_;
  std::condition_variable_any has_work_;
  struct Watched {
    Monitor* monitor;
    std::chrono::steady_clock::time_point since;
  };
  std::map<JobId, Watched> watched_;
  // Jobs that the catalog may think we hold, because it was out of reach when we gave them up.
  std::set<JobId> dropped_;
  std::jthread heartbeat_;
};

}  // namespace upwell
