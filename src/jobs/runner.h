#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "jobs/tasks.h"

namespace upwell {

struct JobOutcome {
  JobRecord job;
  VacuumReport vacuum;
};

// Runs jobs in this process, on the caller's thread or on threads of their own. Thread-safe.
class Runner {
 public:
  // Told the id of each job that a call is busy with.
  using JobListener = std::function<void(JobId)>;

  Runner(Store& store, Evaluator& evaluator, RayPool& ray)
      : store_(store), evaluator_(evaluator), ray_(ray) {}
  ~Runner() { Close(); }

  Registry& registry() { return registry_; }

  // Waits for the job's target to be free, and runs the job to its end. A failure is recorded in
  // the job, not thrown; an interruption of `monitor` cancels the job and is thrown.
  JobOutcome Run(JobRecord job, Monitor& monitor, const JobListener& listener = {});
  // Returns at once. The job must be in the registry.
  void Start(JobRecord job);

  // Background jobs that began less than `age` ago.
  size_t CountStartedWithin(std::chrono::steady_clock::duration age);
  // Called as each background job ends. Set it before starting any.
  void SetFinishListener(std::function<void()> listener) { on_finish_ = std::move(listener); }

  // Stops the background jobs and queues them again.
  void Close();

 private:
  struct Background {
    Monitor monitor;
    std::chrono::steady_clock::time_point started = std::chrono::steady_clock::now();
    std::atomic<bool> is_done = false;
    std::jthread thread;
  };

  bool AwaitTurn(JobRecord& job, Monitor& monitor);
  void RunInputs(const JobRecord& job, const JobRequest& request, Monitor& monitor,
                 const JobListener& listener);
  void Perform(JobOutcome& outcome, Monitor& monitor, const JobListener& listener);

  Store& store_;
  Evaluator& evaluator_;
  RayPool& ray_;
  Registry registry_{store_};
  std::function<void()> on_finish_;
  std::atomic<bool> is_closing_ = false;
  std::mutex mutex_;
  std::list<Background> background_;
};

// Throws JobFailedError unless the job succeeded.
void RequireSuccess(const Job& job, std::string_view sqlstate = {});

}  // namespace upwell
