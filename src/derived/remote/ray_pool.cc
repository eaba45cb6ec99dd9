#include "derived/remote/ray_pool.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "derived/function_definition.h"

namespace upwell {
namespace {

using std::chrono::steady_clock;

// Each has a thread here, and a socket.
constexpr double kMaxWorkers = 1000;
constexpr int kStartAttempts = 3;
// Against the rounding of fractions.
constexpr double kSlack = 1e-6;

double WorkersThatFit(Resources node, Resources worker) {
  auto fit = [](double has, double needs) { return needs > 0 ? has / needs : kMaxWorkers; };
  return std::floor(std::min(fit(node.cpus, worker.cpus), fit(node.gpus, worker.gpus)) + kSlack);
}

// The most that any job gets, when what some do not need is divided among the rest.
double FairFraction(const std::list<double>& claims) {
  std::vector<double> sorted(claims.begin(), claims.end());
  std::ranges::sort(sorted);
  double left = 1;
  for (size_t i = 0; i < sorted.size(); ++i) {
    double even = left / static_cast<double>(sorted.size() - i);
    if (sorted[i] > even) return even;
    left -= sorted[i];
  }
  return 1;
}

}  // namespace

Demand::Demand(const Assignment& of) : assignment(ToBytes(of)) {
  for (const ObjectPtr& object : FunctionsCalledBy(of.schema->Get(of.field).Recipe())) {
    FunctionSpec spec = FunctionDefinition::Of(*object).spec;
    functions.push_back({spec.name, spec.fingerprint, spec.max_workers});
    // A worker calls them one at a time.
    resources = {std::max(resources.cpus, spec.cpus), std::max(resources.gpus, spec.gpus)};
    if (spec.max_workers > 0 && (max_workers == 0 || spec.max_workers < max_workers)) {
      max_workers = spec.max_workers;
    }
    first_batch_rows = std::clamp<int64_t>(spec.min_batch_rows, 1, first_batch_rows);
  }
}

RayPool::Share::Share(RayPool& pool, const Demand& demand) : pool_(pool), demand_(demand) {
  pool_.driver_.ForgetNodes();
  std::scoped_lock lock(pool_.mutex_);
  claim_ = pool_.claims_.insert(pool_.claims_.end(), 0);
}

RayPool::Share::~Share() {
  std::scoped_lock lock(pool_.mutex_);
  pool_.claims_.erase(claim_);
}

int64_t RayPool::Share::Workers(Monitor& monitor) {
  Resources cluster;
  double capacity = 0;
  for (Resources node : pool_.driver_.Nodes(monitor)) {
    cluster = {cluster.cpus + node.cpus, cluster.gpus + node.gpus};
    capacity += WorkersThatFit(node, demand_.resources);
  }
  DatabaseState state = pool_.store_.Known();
  if (capacity > 0 || !last_fitted_) last_fitted_ = steady_clock::now();
  if (capacity == 0 &&
      steady_clock::now() - *last_fitted_ >= *state.settings().Seconds("ray.node_wait_seconds")) {
    FailToUseRay(Concat("A worker for function ", demand_.functions.front().name, " needs ",
                        demand_.resources.cpus, " CPUs and ", demand_.resources.gpus,
                        " GPUs, and no node has that many. If the cluster adds nodes on demand, ",
                        "set ray.node_wait_seconds."));
  }

  double wanted = demand_.max_workers > 0 ? static_cast<double>(demand_.max_workers) : capacity;
  std::scoped_lock lock(pool_.mutex_);
  pool_.cluster_ = cluster;
  *claim_ = capacity > 0 ? std::min(wanted / capacity, 1.0) : 0;
  // Asking for more than there is tells an autoscaler to add nodes, unless it would crowd others.
  if (double fraction = FairFraction(pool_.claims_); fraction < 1) {
    wanted = std::min(wanted, std::floor((capacity * fraction) + kSlack));
  }
  return static_cast<int64_t>(std::clamp(wanted, 1.0, kMaxWorkers));
}

RayPool::Turn::Turn(RayPool& pool, const Demand& demand, Monitor& monitor)
    : pool_(pool), demand_(demand) {
  auto has_room = [&](const Demand::Function& function) {
    return function.max_workers == 0 || pool_.turns_[function.fingerprint] < function.max_workers;
  };
  std::unique_lock lock(pool_.mutex_);
  while (!std::ranges::all_of(demand_.functions, has_room)) {
    pool_.changed_.wait_for(lock, Monitor::kCheckInterval);
    monitor.Check();
  }
  for (const Demand::Function& function : demand_.functions) ++pool_.turns_[function.fingerprint];
}

RayPool::Turn::~Turn() {
  std::scoped_lock lock(pool_.mutex_);
  for (const Demand::Function& function : demand_.functions) --pool_.turns_[function.fingerprint];
  pool_.changed_.notify_all();
}

std::shared_ptr<RayWorker> RayPool::Take(const Demand& demand, Monitor& monitor) {
  for (int failed_starts = 0;;) {
    std::shared_ptr<RayWorker> warm = TakeIdle(demand);
    try {
      if (!warm) return Start(demand, monitor);
      // Not stopped halfway, which would cost the worker.
      Monitor patient;
      auto end = steady_clock::now() + std::chrono::seconds(1);
      patient.Start([&] { return steady_clock::now() < end || !monitor.ShouldStop(); });
      warm->Ask({}, patient);
      return warm;
    } catch (const WorkerLost& lost) {
      if (!warm && ++failed_starts == kStartAttempts) {
        FailToUseRay(Concat("Its workers do not start. Every node needs the upwell package.\n",
                            lost.what()));
      }
    }
  }
}

std::shared_ptr<RayWorker> RayPool::TakeIdle(const Demand& demand) {
  std::scoped_lock lock(mutex_);
  auto idle = std::ranges::find(idle_, demand.assignment, &Idle::assignment);
  if (idle == idle_.end()) return nullptr;
  std::shared_ptr<RayWorker> worker = std::move(idle->worker);
  idle_.erase(idle);
  return worker;
}

std::shared_ptr<RayWorker> RayPool::Start(const Demand& demand, Monitor& monitor) {
  auto count = [this, held = demand.resources](double sign) {
    std::scoped_lock lock(mutex_);
    asked_for_ = {asked_for_.cpus + (sign * held.cpus), asked_for_.gpus + (sign * held.gpus)};
  };
  std::shared_ptr<RayWorker> worker(
      new RayWorker(driver_.StartWorker(demand.resources, monitor), store_.file_system()),
      [count](RayWorker* ended) {
        delete ended;
        count(-1);
      });
  count(1);
  MakeRoom();
  worker->Ask({.assignment = demand.assignment}, monitor);
  return worker;
}

void RayPool::HandBack(const Demand& demand, std::shared_ptr<RayWorker> worker) {
  Duration life = *store_.Known().settings().Seconds("ray.idle_seconds");
  std::scoped_lock lock(mutex_);
  idle_.push_front({demand.assignment, std::move(worker), steady_clock::now() + life});
  MakeRoom();
  if (!janitor_.joinable()) janitor_ = std::jthread(std::bind_front(&RayPool::EndExpired, this));
  changed_.notify_all();
}

uint32_t RayPool::NextBatchRows(const Demand& demand) {
  std::scoped_lock lock(mutex_);
  auto idle = std::ranges::find(idle_, demand.assignment, &Idle::assignment);
  return idle == idle_.end() ? demand.first_batch_rows : idle->worker->batch_rows();
}

void RayPool::NoteLoad(const Demand& demand, bool failed) {
  for (const Demand::Function& function : demand.functions) {
    store_.functions().NoteLoad(function.fingerprint, failed);
  }
}

// Idle workers give way to those that wait to start.
void RayPool::MakeRoom() {
  std::scoped_lock lock(mutex_);
  while (!idle_.empty() &&
         (asked_for_.cpus > cluster_.cpus + kSlack || asked_for_.gpus > cluster_.gpus + kSlack)) {
    idle_.pop_back();
  }
}

void RayPool::EndExpired(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  auto first_expiry = [&] {
    auto first = steady_clock::time_point::max();
    for (const Idle& idle : idle_) first = std::min(first, idle.expires);
    return first;
  };
  while (!stop.stop_requested()) {
    idle_.remove_if([](const Idle& idle) { return idle.expires <= steady_clock::now(); });
    auto end = std::min(first_expiry(), steady_clock::now() + std::chrono::hours(1));
    changed_.wait_until(lock, stop, end, [&] { return first_expiry() < end; });
  }
}

}  // namespace upwell
