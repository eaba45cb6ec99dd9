#include "derived/column_refresh.h"

#include <future>

#include "catalog/row_errors.h"
#include "derived/batch_queue.h"
#include "derived/function_definition.h"
#include "derived/remote/dispatcher.h"

namespace upwell {
namespace {

using std::chrono::milliseconds;
using std::chrono::steady_clock;

constexpr milliseconds kSqlRound{1000};
// Short, so that a crash costs little more than the batches in flight. Within these bounds, a round
// is so many times as long as the commits that keep the workers waiting.
constexpr milliseconds kMinPythonRound{200};
constexpr milliseconds kMaxPythonRound{800};
constexpr int kWorkPerPause = 200;
// How long finished batches wait for the rest of their round.
constexpr milliseconds kMaxOverrun{300};
constexpr std::array kRetryDelays = {milliseconds(100), milliseconds(500)};
constexpr int64_t kFailuresToGiveUp = 100;
constexpr double kFailedShareToGiveUp = 0.9;

// Finds positions of an older snapshot's fragments in this one, by fragment.
std::map<FileId, Bitmap> Follow(const CellReader& reader, const std::vector<FragmentRows>& earlier,
                                const Snapshot& table) {
  std::map<FileId, Bitmap> deleted;
  for (const FragmentPtr& fragment : table.fragments) deleted[fragment->id()] = fragment->deleted;
  std::map<FileId, Bitmap> found;
  RowIdSet moved;
  for (const auto& [fragment, positions] : earlier) {
    auto kept = deleted.find(fragment->id());
    Bitmap staying = kept == deleted.end() ? Bitmap() : positions - kept->second;
    if (staying.size() < positions.size()) moved |= reader.IdsOf(*fragment, positions - staying);
    found[fragment->id()] = std::move(staying);
  }
  for (const auto& [fragment, positions] : reader.Locate(table, moved)) {
    found[fragment->id()] |= positions;
  }
  return found;
}

FragmentResults ResultsOf(Errand& errand) {
  FragmentResults results(errand.rows.fragment);
  results.finished = errand.rows.positions;
  results.unchanged = std::move(errand.reply.unchanged);
  results.failures = std::move(errand.reply.failures);
  results.overlay = errand.reply.overlay;
  results.writer = std::move(errand.file);
  return results;
}

}  // namespace

Bitmap ChosenCells(const CellReader& reader, const Fragment& fragment, FieldId field,
                   const CellChoice& choice) {
  Bitmap cells = choice.force ? fragment.Live() : fragment.Pending(field);
  if (choice.retry_failed) cells |= fragment.Failed(field);
  return choice.rows && !cells.empty() ? cells & reader.PositionsOf(fragment, *choice.rows) : cells;
}

Bitmap AwaitingInput(const Fragment& fragment, const Schema& schema, const Field& field) {
  Bitmap awaiting;
  for (const Field* input : schema.Computed()) {
    if (field.Reads(input->id)) awaiting |= fragment.Pending(input->id);
  }
  return awaiting;
}

ColumnRefresh::ColumnRefresh(Evaluator& evaluator, RayPool& ray, ObjectId table, FieldId field,
                             JobId job, CellChoice choice)
    : evaluator_(evaluator),
      ray_(ray),
      table_(table),
      field_(field),
      job_(job),
      choice_(std::move(choice)) {}

ColumnRefresh::~ColumnRefresh() = default;

bool ColumnRefresh::has_given_up() const {
  double share = std::max(kFailedShareToGiveUp, max_failed_fraction_.load());
  return calls_failed_ >= kFailuresToGiveUp &&
         static_cast<double>(calls_failed_) > share * static_cast<double>(rows_called_);
}

bool ColumnRefresh::Advance(Transaction& transaction, Monitor& monitor,
                            const Committer& commit_early) {
  SnapshotPtr table = transaction.Table(table_);
  const Field& field = table->schema->Get(field_);
  if (!field.computation) return false;
  if (dispatcher_) {
    left_ = dispatcher_->Withdraw();
    if (prepared_for_ != table->schema &&
        !dispatcher_->Serves(Assignment::For(transaction.store(), *table, field))) {
      LeaveRay(monitor, commit_early);
      return true;
    }
  }
  if (std::exchange(is_retry_next_, false)) StartRetry(monitor);
  FindWork(transaction, *table);
  if (left_.empty() && !dispatcher_) return false;
  Prepare(transaction, *table);

  bool has_more = dispatcher_ ? RunRoundOnRay(transaction, monitor, commit_early)
                              : RunRoundHere(transaction, monitor, commit_early);
  if (has_given_up()) return false;
  is_retry_next_ = !has_more && calls_failed_ > 0 && !failed_rows_.empty() &&
                   retries_ < std::ssize(kRetryDelays);
  if (has_more || is_retry_next_) return true;
  // Before the job is seen to end, so that the next one finds its workers warm.
  dispatcher_.reset();
  return false;
}

void ColumnRefresh::StartRetry(Monitor& monitor) {
  milliseconds delay = kRetryDelays.at(retries_++);
  paused_at_ += delay;
  auto end = steady_clock::now() + delay;
  while (steady_clock::now() < end) monitor.Pause();
  rows_failed_ -= static_cast<int64_t>(failed_rows_.size());
  choice_ = {.rows = std::exchange(failed_rows_, {}), .retry_failed = true};
  left_in_.reset();
}

// Rows written after a pass began are left to the next job, so that steady writes cannot prolong
// this.
void ColumnRefresh::FindWork(Transaction& transaction, const Snapshot& table) {
  const CellReader& reader = transaction.store().reader();
  std::map<FileId, Bitmap> earlier;
  if (left_in_) earlier = Follow(reader, left_, table);
  left_.clear();
  rows_total_ = rows_done_ + rows_failed_ + (dispatcher_ ? dispatcher_->rows_out() : 0);
  for (const FragmentPtr& fragment : table.fragments) {
    if (left_in_ && earlier[fragment->id()].empty()) continue;
    Bitmap chosen = ChosenCells(reader, *fragment, field_, choice_);
    if (left_in_) chosen = chosen & earlier[fragment->id()];
    if (!chosen.empty())
      chosen -= AwaitingInput(*fragment, *table.schema, table.schema->Get(field_));
    if (chosen.empty()) continue;
    rows_total_ += static_cast<int64_t>(chosen.size());
    left_.push_back({fragment, std::move(chosen)});
  }
  choice_.rows.reset();
  left_in_ = std::make_unique<Transaction>(transaction.store(), transaction);
}

void ColumnRefresh::Prepare(Transaction& transaction, const Snapshot& table) {
  OptionReader options = OptionReader::ForColumn(*transaction.objects().Find(table_), field_);
  row_timeout_ = options.Seconds("row_timeout_seconds");
  max_failed_fraction_ = options.Number("max_failed_fraction");
  if (prepared_for_ == table.schema) return;
  const Field& field = table.schema->Get(field_);
  outputs_ = table.schema->Siblings(field);
  prepared_for_ = table.schema;
  if (dispatcher_) return;

  calls_python_ = !FunctionsCalledBy(field.Recipe()).empty();
  if (!calls_python_ || transaction.settings().Text("executor") != "ray") {
    computer_.emplace(evaluator_, table.schema, field_);
    return;
  }
  Store& store = transaction.store();
  dispatcher_ = std::make_unique<Dispatcher>(
      ray_, store, Assignment::For(store, table, field), [this](const UnitReply& reply) {
        NoteCalls(reply.rows_evaluated, reply.evaluations_failed);
        return !has_given_up();
      });
}

void ColumnRefresh::NoteCalls(int64_t rows, int64_t failed) {
  if (retries_ > 0 || !calls_python_) return;
  rows_called_ += rows;
  calls_failed_ += failed;
}

bool ColumnRefresh::RunRoundOnRay(Transaction& transaction, Monitor& monitor,
                                  const Committer& commit) {
  dispatcher_->Offer(transaction, left_, row_timeout_);
  bool has_committed = CommitUnitsFromRay(monitor, commit);
  if (dispatcher_->failure() || has_given_up()) {
    LeaveRay(monitor, commit);
    return false;
  }
  // New overlays may be due for merging, which the next round sees.
  return has_committed || dispatcher_->IsBusy();
}

bool ColumnRefresh::CommitUnitsFromRay(Monitor& monitor, const Committer& commit) {
  std::map<Sequence, std::vector<Errand>> by_base;
  for (Errand& errand : dispatcher_->Collect(monitor)) {
    by_base[errand.base->sequence()].push_back(std::move(errand));
  }
  for (auto& [sequence, errands] : by_base) {
    const Transaction& base = *errands.front().base;
    Transaction transaction(base.store(), base);
    Draft& draft = transaction.Edit(table_, Operation::kRefresh);
    draft.MergeNothingAtCommit();
    std::vector<FragmentResults> computed;
    for (Errand& errand : errands) {
      if (errand.merged_overlays.empty()) {
        computed.push_back(ResultsOf(errand));
      } else if (errand.reply.overlay) {
        transaction.Files(table_).writer.Adopt(*errand.file);
        draft.Merge({errand.rows.fragment->id(), errand.merged_overlays, *errand.reply.overlay});
      }
    }
    Publish(transaction, std::move(computed));
    commit(transaction);
  }
  return !by_base.empty();
}

// Keeps what is in flight, so that a function that stops loading takes no finished result with it.
void ColumnRefresh::LeaveRay(Monitor& monitor, const Committer& commit) {
  dispatcher_->Stop();
  while (dispatcher_->IsBusy()) CommitUnitsFromRay(monitor, commit);
  std::exception_ptr failure = dispatcher_->failure();
  dispatcher_.reset();
  prepared_for_.reset();
  if (failure) std::rethrow_exception(failure);
}

bool ColumnRefresh::RunRoundHere(Transaction& transaction, Monitor& monitor,
                                 const Committer& commit_early) {
  works_.clear();
  for (const auto& [fragment, positions] : left_) works_.push_back({fragment, positions});
  round_end_ = steady_clock::now() + (calls_python_ ? NextPythonRound() : kSqlRound);
  auto compute = [&] {
    transaction.store().threads().ForEach(
        works_.size(), [&](size_t i) { ComputeFragment(transaction, works_[i], monitor); });
  };
  calls_python_ ? ComputeInBackground(transaction, compute, monitor, commit_early) : compute();
  ++rounds_;
  paused_at_ = steady_clock::now();
  Publish(transaction, TakeResults());
  left_.clear();
  for (const FragmentWork& work : works_) {
    if (!work.left.empty()) left_.push_back({work.fragment, work.left});
  }
  return !left_.empty();
}

milliseconds ColumnRefresh::NextPythonRound() {
  if (rounds_ == 0) return kMinPythonRound;
  paused_ += steady_clock::now() - paused_at_;
  return std::clamp(std::chrono::duration_cast<milliseconds>(paused_ * kWorkPerPause / rounds_),
                    kMinPythonRound, kMaxPythonRound);
}

void ColumnRefresh::ComputeInBackground(Transaction& transaction,
                                        const std::function<void()>& compute, Monitor& monitor,
                                        const Committer& commit_early) {
  std::future<void> round = std::async(std::launch::async, compute);
  try {
    while (round.wait_for(Monitor::kCheckInterval) != std::future_status::ready) {
      if (monitor.ShouldStop() || steady_clock::now() < round_end_ + kMaxOverrun) continue;
      std::vector<FragmentResults> ready = TakeResults();
      if (ready.empty()) continue;
      Transaction early(transaction.store(), transaction);
      Publish(early, std::move(ready));
      commit_early(early);
    }
  } catch (const std::exception&) {
    // Or the wait for the round could last as long as a call that hangs.
    monitor.Cancel();
    throw;
  }
  try {
    round.get();
  } catch (const JobFailedError&) {
    // A function that stops loading halfway takes no finished result with it.
    Publish(transaction, TakeResults());
    commit_early(transaction);
    throw;
  }
}

void ColumnRefresh::ComputeFragment(Transaction& transaction, FragmentWork& work,
                                    Monitor& monitor) {
  auto has_time = [&] { return steady_clock::now() < round_end_ && !has_given_up(); };
  if (!has_time()) return;
  BatchQueue queue(work.left,
                   work.fragment->Spans(InvolvedFields(*prepared_for_, *outputs_.front())));

  ThreadBudget& threads = transaction.store().threads();
  for (bool goes_on = true; goes_on;) {
    std::optional<uint32_t> wanted;
    if (calls_python_) wanted = computer_->BatchRows();
    std::vector<Bitmap> wave = {queue.Take(wanted)};
    // For SQL, a few scattered cells are not worth a thread.
    int width = calls_python_ || wave[0].size() >= 1024 ? threads.available() : 1;
    while (std::ssize(wave) < width && !queue.empty()) wave.push_back(queue.Take(wanted));
    threads.ForEach(wave.size(), [&](size_t i) {
      BatchResults batch = computer_->Compute(transaction.store().reader(), *work.fragment, wave[i],
                                              row_timeout_, monitor);
      NoteCalls(static_cast<int64_t>(batch.evaluated.size()), batch.evaluations_failed);
      std::scoped_lock lock(results_mutex_);
      work.left -= wave[i];
      work.results.Add(std::move(batch));
    });
    goes_on = !queue.empty() && has_time();
    std::unique_lock lock(results_mutex_);
    if (goes_on && work.results.unwritten_bytes() < static_cast<int64_t>(kFragmentBytes)) continue;
    FragmentResults results = std::exchange(work.results, FragmentResults(work.fragment));
    lock.unlock();
    results.Write(transaction, table_, outputs_);
    lock.lock();
    written_.push_back(std::move(results));
  }
}

std::vector<FragmentResults> ColumnRefresh::TakeResults() {
  std::scoped_lock lock(results_mutex_);
  std::vector<FragmentResults> taken = std::exchange(written_, {});
  for (FragmentWork& work : works_) {
    if (work.results.finished.empty()) continue;
    taken.push_back(std::exchange(work.results, FragmentResults(work.fragment)));
  }
  return taken;
}

void ColumnRefresh::Publish(Transaction& transaction, std::vector<FragmentResults> finished) {
  const CellReader& reader = transaction.store().reader();
  Draft& draft = transaction.Edit(table_, Operation::kRefresh);
  RowIdSet published;
  std::map<FieldId, RowIdSet> changed;
  std::vector<RowError> errors;
  for (FragmentResults& work : finished) {
    work.Write(transaction, table_, outputs_);
    const Fragment& fragment = *work.fragment;
    Indices failed_positions;
    for (const auto& [position, message] : work.failures) failed_positions.push_back(position);
    Bitmap failed = Bitmap::Of(failed_positions);
    std::vector<RowId> failed_ids = reader.ReadIds(fragment, failed);
    RowIdSet rows = reader.IdsOf(fragment, work.finished);

    if (work.overlay) {
      transaction.Files(table_).writer.Adopt(*work.writer);
      draft.Attach(fragment.id(), *work.overlay);
    }
    for (const Field* output : outputs_) {
      auto failure = work.failures.begin();
      for (RowId row : failed_ids) errors.push_back({output->id, row, job_, (failure++)->second});
      draft.SetStates(fragment.id(), output->id, work.finished, {work.finished - failed, failed});
      Bitmap unchanged = failed & fragment.Failed(output->id);
      if (work.unchanged.contains(output->id)) unchanged |= work.unchanged.at(output->id);
      changed[output->id] |= rows - reader.IdsOf(fragment, unchanged);
    }
    published |= rows;
    failed_rows_ |= RowIdSet::Of(failed_ids);
    rows_done_ += static_cast<int64_t>(work.finished.size() - failed.size());
    rows_failed_ += static_cast<int64_t>(failed.size());
  }
  for (const Field* output : outputs_) {
    draft.NotePublished(output->id, published);
    draft.NoteChanged(output->id, changed[output->id]);
  }

  if (errors.empty()) return;
  if (first_error_.empty()) first_error_ = errors.front().message;
  transaction.DoAtCommit([table = table_, errors = std::move(errors)](SqlConnection& sql, auto&) {
    for (const RowError& error : errors) WriteRowError(sql, table, error);
  });
}

}  // namespace upwell
