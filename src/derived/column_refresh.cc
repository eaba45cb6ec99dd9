#include "derived/column_refresh.h"

#include <arrow/array.h>

#include <future>

#include "base/text.h"
#include "catalog/row_errors.h"
#include "derived/batch_queue.h"
#include "storage/arrow_status.h"

namespace upwell {
namespace {

using std::chrono::milliseconds;
using std::chrono::steady_clock;

constexpr milliseconds kSqlRound{1000};
// Short, so that a crash costs little more than the batches in flight.
constexpr milliseconds kPythonRound{200};
// How long finished batches wait for the rest of their round.
constexpr milliseconds kMaxOverrun{300};
constexpr milliseconds kPollInterval{20};
constexpr std::array kRetryDelays = {milliseconds(100), milliseconds(500)};
constexpr int64_t kFailuresToGiveUp = 100;
constexpr double kFailedShareToGiveUp = 0.9;

ArrayPtr OutputOf(const ArrayPtr& results, const Field& field) {
  std::optional<int> member = field.Recipe().output;
  if (!member) return results;
  return Unwrap(dynamic_cast<const arrow::StructArray&>(*results).GetFlattenedField(*member));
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

bool ColumnRefresh::has_given_up() const {
  double share = std::max(kFailedShareToGiveUp, max_failed_fraction_);
  return calls_failed_ >= kFailuresToGiveUp &&
         static_cast<double>(calls_failed_) > share * static_cast<double>(rows_called_);
}

bool ColumnRefresh::Advance(Transaction& transaction, Monitor& monitor,
                            const std::function<void(Transaction&)>& commit_early) {
  SnapshotPtr table = transaction.Table(table_);
  const Schema& schema = *table->schema;
  const CellReader& reader = transaction.store().reader();
  const Field& field = schema.Get(field_);
  if (!field.computation) return false;
  if (std::exchange(is_retry_next_, false)) StartRetry(monitor);
  FindWork(reader, *table);
  if (works_.empty()) return false;
  if (compiled_for_ != table->schema) {
    function_ = evaluator_.Compile(schema, field);
    outputs_ = schema.Siblings(field);
    compiled_for_ = table->schema;
  }
  OptionReader options = OptionReader::ForColumn(*transaction.objects().Find(table_), field_);
  row_timeout_ = options.Seconds("row_timeout_seconds");
  max_failed_fraction_ = options.Number("max_failed_fraction");

  round_end_ = steady_clock::now() + (function_->BatchRows() ? kPythonRound : kSqlRound);
  auto compute = [&] {
    transaction.store().threads().ForEach(
        works_.size(), [&](size_t i) { ComputeFragment(transaction, works_[i], monitor); });
  };
  function_->BatchRows() ? ComputeInBackground(transaction, compute, monitor, commit_early)
                         : compute();
  Publish(transaction, TakeResults());
  if (has_given_up()) return false;

  // Rows written from here on are left to the next job, so that steady writes cannot prolong this.
  RowIdSet& rest = choice_.rows.emplace();
  for (const FragmentWork& work : works_) rest |= reader.IdsOf(*work.fragment, work.left);
  is_retry_next_ = rest.empty() && calls_failed_ > 0 && !failed_rows_.empty() &&
                   retries_ < std::ssize(kRetryDelays);
  return !rest.empty() || is_retry_next_;
}

void ColumnRefresh::StartRetry(Monitor& monitor) {
  auto end = steady_clock::now() + kRetryDelays.at(retries_++);
  while (steady_clock::now() < end) monitor.Pause();
  rows_failed_ -= static_cast<int64_t>(failed_rows_.size());
  choice_ = {.rows = std::exchange(failed_rows_, {}), .retry_failed = true};
}

void ColumnRefresh::FindWork(const CellReader& reader, const Snapshot& table) {
  works_.clear();
  rows_total_ = rows_done_ + rows_failed_;
  for (const FragmentPtr& fragment : table.fragments) {
    Bitmap chosen = ChosenCells(reader, *fragment, field_, choice_);
    if (!chosen.empty())
      chosen -= AwaitingInput(*fragment, *table.schema, table.schema->Get(field_));
    if (chosen.empty()) continue;
    rows_total_ += static_cast<int64_t>(chosen.size());
    works_.push_back({fragment, std::move(chosen)});
  }
}

void ColumnRefresh::ComputeInBackground(Transaction& transaction,
                                        const std::function<void()>& compute, Monitor& monitor,
                                        const std::function<void(Transaction&)>& commit_early) {
  std::future<void> round = std::async(std::launch::async, compute);
  try {
    while (round.wait_for(kPollInterval) != std::future_status::ready) {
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
  Fields involved = outputs_;
  for (const NamedField& input : outputs_.front()->Recipe().inputs)
    involved.push_back(&compiled_for_->Get(input.id));
  BatchQueue queue(work.left, work.fragment->Spans(involved));

  ThreadBudget& threads = transaction.store().threads();
  for (bool goes_on = true; goes_on;) {
    std::optional<uint32_t> python_rows = function_->BatchRows();
    std::vector<Bitmap> wave = {queue.Take(python_rows)};
    // For SQL, a few scattered cells are not worth a thread.
    int width = python_rows || wave[0].size() >= 1024 ? threads.available() : 1;
    while (std::ssize(wave) < width && !queue.empty()) wave.push_back(queue.Take(python_rows));
    threads.ForEach(wave.size(), [&](size_t i) {
      BatchResults batch =
          ComputeCells(transaction.store().reader(), *work.fragment, wave[i], monitor);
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

BatchResults ColumnRefresh::ComputeCells(const CellReader& reader, const Fragment& fragment,
                                         const Bitmap& positions, Monitor& monitor) {
  monitor.Check();
  BatchResults computed{.positions = positions, .evaluated = positions};
  Fields inputs;
  for (const NamedField& named : outputs_.front()->Recipe().inputs) {
    const Field& input = compiled_for_->Get(named.id);
    inputs.push_back(&input);
    Bitmap spoiled = computed.evaluated & fragment.States(input.id).failed;
    for (uint32_t position : spoiled.Values()) {
      computed.failures[position] = Concat("Its input \"", input.name, "\" failed.");
    }
    computed.evaluated -= spoiled;
  }
  if (computed.evaluated.empty()) return computed;

  Batch arguments;
  for (const Field* input : inputs) {
    arguments.push_back(reader.Read(fragment, *input, computed.evaluated));
  }
  CellResults results =
      function_->Compute(arguments, computed.evaluated.size(), row_timeout_, monitor);
  if (retries_ == 0 && function_->BatchRows()) {
    rows_called_ += results.values->length();
    calls_failed_ += std::ssize(results.failures);
  }
  for (const Field* output : outputs_) computed.values.push_back(OutputOf(results.values, *output));
  Bitmap was_fresh = computed.evaluated & fragment.States(field_).fresh;
  if (results.failures.empty() && was_fresh.empty()) return computed;

  Indices places = computed.evaluated.Values();
  Indices failed;
  for (auto& [row, message] : results.failures) {
    computed.failures[places[row]] = std::move(message);
    failed.push_back(places[row]);
  }
  for (size_t i = 0; i < outputs_.size() && !was_fresh.empty(); ++i) {
    Indices changed = failed;
    ArrayPtr old_values = reader.Read(fragment, *outputs_[i], computed.evaluated);
    for (uint32_t row : Differences(old_values, computed.values[i])) changed.push_back(places[row]);
    computed.unchanged[outputs_[i]->id] = was_fresh - Bitmap::Of(changed);
  }
  return computed;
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
