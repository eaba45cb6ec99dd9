#include "derived/remote/dispatcher.h"

#include <algorithm>
#include <utility>

#include "base/row_search.h"
#include "base/text.h"
#include "derived/function_definition.h"
#include "table/fold.h"

namespace upwell {
namespace {

using std::chrono::milliseconds;
using std::chrono::steady_clock;

// Finished units wait this long for others to share their commit.
constexpr milliseconds kShortestRound{200};
// Units are cut from a snapshot that is no older than this.
constexpr milliseconds kLongestRound{1000};
// A worker with nothing to do stays for the next round's merges and retries.
constexpr milliseconds kLinger{2000};
// Bounds the memory that a merge takes.
constexpr size_t kMaxMergedOverlays = 32;

int64_t RowsToCompute(const Errand& errand) {
  return errand.merged_overlays.empty() ? static_cast<int64_t>(errand.rows.positions.size()) : 0;
}

}  // namespace

Dispatcher::Dispatcher(RayPool& pool, Store& store, Assignment assignment, Listener on_reply)
    : pool_(pool),
      store_(store),
      assignment_(std::move(assignment)),
      demand_(assignment_),
      on_reply_(std::move(on_reply)),
      share_(pool_, demand_),
      batch_rows_(pool_.NextBatchRows(demand_)) {}

Dispatcher::~Dispatcher() {
  Stop();
  for (Lane& lane : lanes_) lane.monitor.Cancel();
  lanes_.clear();
}

bool Dispatcher::Serves(const Assignment& assignment) const {
  return ToBytes(assignment) == demand_.assignment;
}

std::vector<FragmentRows> Dispatcher::Withdraw() {
  std::scoped_lock lock(mutex_);
  return backlog_.Drain();
}

void Dispatcher::Offer(Transaction& transaction, const std::vector<FragmentRows>& work,
                       std::optional<Duration> row_timeout) {
  SnapshotPtr table = transaction.Table(assignment_.table);
  row_timeout_micros_ = row_timeout.value_or(Duration()).count();
  std::scoped_lock lock(mutex_);
  if (is_stopped_) return;
  base_ = std::make_shared<const Transaction>(store_, transaction);
  backlog_.Fill(work, assignment_.schema->All());
  PlanMerges(*table);
  changed_.notify_all();
}

// A commit would merge small overlays itself, and so pass every result through the coordinator.
void Dispatcher::PlanMerges(const Snapshot& table) {
  std::vector<FieldId> outputs;
  for (const Field* output : table.schema->Siblings(table.schema->Get(assignment_.field))) {
    outputs.push_back(output->id);
  }
  std::ranges::sort(outputs);
  for (const FragmentPtr& fragment : table.fragments) {
    auto entry = merging_.find(fragment->id());
    if (entry == merging_.end()) continue;
    std::set<FileId>& sent = entry->second;
    std::erase_if(sent, [&](FileId overlay) { return !fragment->HasOverlay(overlay); });
    auto may_merge = [&](const Overlay& overlay) {
      return !sent.contains(overlay.file->id) && LiveFields(overlay, *table.schema) == outputs;
    };
    for (std::vector<std::vector<Overlay>> tiers;
         !(tiers = FullTiers(*fragment, *table.schema, may_merge)).empty();) {
      std::vector<Overlay>& parts = tiers.front();
      parts.resize(std::min(parts.size(), kMaxMergedOverlays));
      Errand errand{base_, {fragment}};
      for (const Overlay& part : parts) {
        errand.rows.positions |= part.positions - fragment->deleted;
        errand.merged_overlays.push_back(part.file->id);
        sent.insert(part.file->id);
      }
      if (!errand.rows.positions.empty()) queued_.push_back(std::move(errand));
    }
    if (sent.empty()) merging_.erase(entry);
  }
}

void Dispatcher::Stop() {
  std::scoped_lock lock(mutex_);
  is_stopped_ = true;
  changed_.notify_all();
}

void Dispatcher::Fail(std::exception_ptr failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const std::exception& error) {
    if (IsFailureToLoad(error)) pool_.NoteLoad(demand_, /*failed=*/true);
  }
  std::scoped_lock lock(mutex_);
  if (!failure_) failure_ = std::move(failure);
  is_stopped_ = true;
  changed_.notify_all();
}

std::exception_ptr Dispatcher::failure() {
  std::scoped_lock lock(mutex_);
  return failure_;
}

bool Dispatcher::HasWork() const {
  return !is_stopped_ && (backlog_.rows() > 0 || !queued_.empty());
}

bool Dispatcher::IsBusy() {
  std::scoped_lock lock(mutex_);
  return HasWork() || in_flight_ > 0 || !finished_.empty();
}

std::vector<Errand> Dispatcher::Collect(Monitor& monitor) {
  auto start = steady_clock::now();
  std::unique_lock lock(mutex_);
  while (HasWork() || in_flight_ > 0) {
    auto waited = steady_clock::now() - start;
    if (waited >= (finished_.empty() ? kLongestRound : kShortestRound)) break;
    bool needs_workers = HasWork();
    lock.unlock();
    monitor.Check();
    try {
      if (needs_workers) AdjustLanes(share_.Workers(monitor));
    } catch (const JobFailedError&) {
      Fail(std::current_exception());
    }
    lock.lock();
    changed_.wait_for(lock, Monitor::kCheckInterval, [&] { return !HasWork() && in_flight_ == 0; });
  }
  for (const Errand& errand : finished_) {
    rows_out_ -= RowsToCompute(errand);
    merging_.try_emplace(errand.rows.fragment->id());
  }
  return std::exchange(finished_, {});
}

void Dispatcher::AdjustLanes(int64_t allowed) {
  lanes_.remove_if([](const Lane& lane) { return lane.is_done.load(); });
  std::scoped_lock lock(mutex_);
  int64_t staying = std::ranges::count(lanes_, false, &Lane::is_leaving);
  // Those that still wait for a worker go first.
  for (bool has_worker : {false, true}) {
    for (Lane& lane : lanes_) {
      if (staying <= allowed || lane.is_leaving || lane.has_worker != has_worker) continue;
      lane.is_leaving = true;
      if (!has_worker) lane.monitor.Cancel();
      --staying;
    }
  }
  auto batches = static_cast<int64_t>((backlog_.rows() + batch_rows_ - 1) / batch_rows_);
  for (; staying < std::min(allowed, in_flight_ + std::ssize(queued_) + batches); ++staying) {
    Lane& lane = lanes_.emplace_back();
    lane.id = ++lanes_started_;
    lane.thread = std::jthread([this, &lane] { RunLane(lane); });
  }
}

void Dispatcher::RunLane(Lane& lane) {
  try {
    Feed(lane);
  } catch (const std::exception&) {
    if (!lane.monitor.ShouldStop()) Fail(std::current_exception());
  }
  std::scoped_lock lock(mutex_);
  backlog_.Leave(lane.id);
  lane.is_done = true;
}

void Dispatcher::Feed(Lane& lane) {
  std::shared_ptr<RayWorker> worker = pool_.Take(demand_, lane.monitor);
  while (AwaitWork(lane)) {
    RayPool::Turn turn(pool_, demand_, lane.monitor);
    std::optional<Errand> errand = Next(lane, worker->batch_rows());
    if (!errand) continue;
    try {
      errand->reply = worker->Ask({.unit = UnitFor(*errand)}, lane.monitor);
    } catch (const WorkerLost& lost) {
      return Recover(std::move(*errand), lost.what());
    } catch (const std::exception&) {
      // Before the unit is given up, or the job could seem to have finished.
      Fail(std::current_exception());
      std::scoped_lock lock(mutex_);
      --in_flight_;
      return;
    }
    Finish(std::move(*errand));
  }
  pool_.HandBack(demand_, std::move(worker));
}

bool Dispatcher::AwaitWork(Lane& lane) {
  std::unique_lock lock(mutex_);
  lane.has_worker = true;
  changed_.wait_for(lock, kLinger, [&] { return HasWork() || is_stopped_; });
  lane.is_leaving |= !HasWork();
  return !lane.is_leaving;
}

std::optional<Errand> Dispatcher::Next(Lane& lane, uint32_t batch_rows) {
  std::scoped_lock lock(mutex_);
  if (!HasWork()) return std::nullopt;
  batch_rows_ = batch_rows;
  ++in_flight_;
  if (queued_.empty()) {
    Errand errand{base_, backlog_.Take(lane.id, batch_rows)};
    rows_out_ += RowsToCompute(errand);
    return errand;
  }
  Errand errand = std::move(queued_.front());
  queued_.pop_front();
  return errand;
}

Unit Dispatcher::UnitFor(const Errand& errand) const {
  const auto& [fragment, positions] = errand.rows;
  Unit unit{Excerpt(*fragment, positions, assignment_.schema->All()), positions,
            !errand.merged_overlays.empty(), errand.base->sequence()};
  if (int64_t micros = row_timeout_micros_; micros > 0) unit.row_timeout_micros = micros;
  return unit;
}

void Dispatcher::Finish(Errand errand) {
  errand.file = std::make_unique<FileWriter>(store_.file_system(), errand.base->sequence());
  if (errand.reply.overlay) errand.file->Adopt(*errand.reply.overlay->file);
  bool goes_on = on_reply_(errand.reply);
  std::scoped_lock lock(mutex_);
  if (errand.reply.rows_evaluated > 0 && !failure_) pool_.NoteLoad(demand_, /*failed=*/false);
  is_stopped_ |= !goes_on;
  finished_.push_back(std::move(errand));
  if (--in_flight_ == 0) changed_.notify_all();
}

// Most workers are lost for reasons of their own, so a unit is suspected only the second time.
void Dispatcher::Recover(Errand errand, const std::string& loss) {
  bool is_suspect = ++errand.workers_lost > 1;
  int64_t rows = RowsToCompute(errand);
  if (is_suspect && rows <= 1) {
    // A merge can be done without.
    if (rows == 1) {
      errand.reply.failures[errand.rows.positions.Min()] = "Its Ray worker was lost. " + loss;
      errand.reply.rows_evaluated = errand.reply.evaluations_failed = 1;
    }
    return Finish(std::move(errand));
  }
  std::scoped_lock lock(mutex_);
  --in_flight_;
  changed_.notify_all();
  if (!is_suspect) return queued_.push_back(std::move(errand));
  for (Bitmap rest = errand.rows.positions; !rest.empty(); rest -= queued_.back().rows.positions) {
    queued_.push_back({.base = errand.base,
                       .rows = {errand.rows.fragment, rest.First(RetryPartRows(rows))},
                       .workers_lost = errand.workers_lost});
  }
}

}  // namespace upwell
