#pragma once

#include <chrono>
#include <condition_variable>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "derived/remote/ray_worker.h"

namespace upwell {

// What a job needs of the cluster.
struct Demand {
  explicit Demand(const Assignment& of);

  struct Function {
    std::string name;
    std::string fingerprint;
    int64_t max_workers = 0;
  };
  std::vector<Function> functions;
  std::string assignment;  // Encoded. A warm worker serves any job for which this is the same.
  Resources resources;     // Of each worker.
  int64_t max_workers = 0;
  uint32_t first_batch_rows = UINT32_MAX;
};

// Shares a Ray cluster among the jobs of this process, and keeps workers warm between them. It
// costs nothing until it is used. Thread-safe.
class RayPool {
 public:
  RayPool(Store& store, const Options& options) : store_(store), driver_(options) {}

  // A job's claim to part of the cluster.
  class Share {
   public:
    Share(RayPool& pool, const Demand& demand);
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share();

    // How many workers the job may have now. Throws if no node could hold one.
    int64_t Workers(Monitor& monitor);

   private:
    RayPool& pool_;
    const Demand& demand_;
    std::list<double>::iterator claim_;
    std::optional<std::chrono::steady_clock::time_point> last_fitted_;
  };

  // Leave to run a unit. A function's limit on workers holds over all the jobs that call it.
  class Turn {
   public:
    Turn(RayPool& pool, const Demand& demand, Monitor& monitor);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

   private:
    RayPool& pool_;
    const Demand& demand_;
  };

  // A warm worker, or else a new one, for which it waits as long as the cluster is busy.
  std::shared_ptr<RayWorker> Take(const Demand& demand, Monitor& monitor);
  void HandBack(const Demand& demand, std::shared_ptr<RayWorker> worker);
  // The rows that the next worker to be taken will ask for.
  uint32_t NextBatchRows(const Demand& demand);

  // Tells pacing whether this process is able to run the job's functions.
  void NoteLoad(const Demand& demand, bool failed);

 private:
  struct Idle {
    std::string assignment;
    std::shared_ptr<RayWorker> worker;
    std::chrono::steady_clock::time_point expires;
  };

  std::shared_ptr<RayWorker> TakeIdle(const Demand& demand);
  std::shared_ptr<RayWorker> Start(const Demand& demand, Monitor& monitor);
  void MakeRoom();
  void EndExpired(const std::stop_token& stop);

  Store& store_;
  RayDriver driver_;

  // Recursive, since a worker that ends gives its resources back.
  std::recursive_mutex mutex_;
  std::condition_variable_any changed_;
  Resources cluster_;
  Resources asked_for_;       // By all workers: starting, busy and idle.
  std::list<double> claims_;  // The fraction of the cluster that each job could use.
  std::map<std::string, int64_t> turns_;
  std::list<Idle> idle_;  // The last used first.
  std::jthread janitor_;
};

}  // namespace upwell
