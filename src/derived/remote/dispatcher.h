#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include "derived/remote/backlog.h"
#include "derived/remote/ray_pool.h"

namespace upwell {

// A unit, as the coordinator keeps it.
struct Errand {
  // The snapshot that it reads, on which its results are to be published.
  std::shared_ptr<const Transaction> base;
  FragmentRows rows;
  std::vector<FileId> merged_overlays;  // Empty unless it only merges these.
  int workers_lost = 0;

  UnitReply reply;
  // Holds the overlay's file until some transaction publishes it.
  std::unique_ptr<FileWriter> file;
};

// Keeps Ray's workers busy with the units of one refresh. No worker waits for another or for a
// commit. Destroying it ends the units in flight. Use it from one thread.
class Dispatcher {
 public:
  // Told of each reply, on any thread. It returns whether to hand out more.
  using Listener = std::function<bool(const UnitReply&)>;

  Dispatcher(RayPool& pool, Store& store, Assignment assignment, Listener on_reply);
  ~Dispatcher();

  bool Serves(const Assignment& assignment) const;

  // Takes back the positions that no worker has been given.
  std::vector<FragmentRows> Withdraw();
  // Hands out these positions of the transaction's snapshot from now on.
  void Offer(Transaction& transaction, const std::vector<FragmentRows>& work,
             std::optional<Duration> row_timeout);
  // Hands out nothing more.
  void Stop();

  // Waits until there is enough to be worth a commit, or nothing more will come.
  std::vector<Errand> Collect(Monitor& monitor);
  // Whether Collect() has more to give.
  bool IsBusy();
  // The rows that have been handed out to be computed, and not yet collected.
  int64_t rows_out() const { return rows_out_; }
  // The first fault for which no row is to blame. It stops the handing out.
  std::exception_ptr failure();

 private:
  // A thread that feeds one worker.
  struct Lane {
    int64_t id = 0;
    Monitor monitor;
    bool has_worker = false;
    bool is_leaving = false;
    std::atomic<bool> is_done = false;
    std::jthread thread;
  };

  bool HasWork() const;
  void PlanMerges(const Snapshot& table);
  void AdjustLanes(int64_t allowed);
  void RunLane(Lane& lane);
  void Feed(Lane& lane);
  bool AwaitWork(Lane& lane);
  std::optional<Errand> Next(Lane& lane, uint32_t batch_rows);
  Unit UnitFor(const Errand& errand) const;
  void Finish(Errand errand);
  void Recover(Errand errand, const std::string& loss);
  void Fail(std::exception_ptr failure);

  RayPool& pool_;
  Store& store_;
  const Assignment assignment_;
  const Demand demand_;
  const Listener on_reply_;
  RayPool::Share share_;
  std::atomic<int64_t> rows_out_ = 0;
  std::atomic<int64_t> row_timeout_micros_ = 0;  // Zero for none.

  std::mutex mutex_;
  std::condition_variable changed_;
  std::shared_ptr<const Transaction> base_;
  Backlog backlog_;
  std::deque<Errand> queued_;  // Merges, and what lost its worker. These go first.
  int64_t in_flight_ = 0;
  std::vector<Errand> finished_;
  // The fragments that have had new overlays, and those of each that have gone to be merged.
  std::map<FileId, std::set<FileId>> merging_;
  uint32_t batch_rows_;
  bool is_stopped_ = false;
  std::exception_ptr failure_;
  int64_t lanes_started_ = 0;
  std::list<Lane> lanes_;
};

}  // namespace upwell
