#include "derived/column_refresh.h"

#include <arrow/array.h>

#include <numeric>

#include "base/text.h"
#include "catalog/row_errors.h"

namespace upwell {
namespace {

constexpr std::chrono::seconds kRoundTime{1};

}  // namespace

// The outcome for some positions of one fragment.
struct ColumnRefresh::Computed {
  Bitmap evaluated;  // The positions that `values` belong to.
  ArrayPtr values;
  Bitmap unchanged;
  std::map<uint32_t, std::string> failures;  // By position.
};

struct ColumnRefresh::FragmentWork {
  FragmentPtr fragment;
  Bitmap chosen;
  Bitmap finished;
  Bitmap unchanged;
  std::map<uint32_t, std::string> failures;
  std::vector<Overlay> overlays;
};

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

bool ColumnRefresh::Advance(Transaction& transaction, Monitor& monitor) {
  SnapshotPtr table = transaction.Table(table_);
  const Schema& schema = *table->schema;
  const CellReader& reader = transaction.store().reader();
  const Field& field = schema.Get(field_);
  if (!field.computation) return false;

  std::vector<FragmentWork> works;
  rows_total_ = rows_done_ + rows_failed_;
  for (const FragmentPtr& fragment : table->fragments) {
    Bitmap chosen = ChosenCells(reader, *fragment, field_, choice_);
    if (!chosen.empty()) chosen -= AwaitingInput(*fragment, schema, field);
    if (chosen.empty()) continue;
    rows_total_ += static_cast<int64_t>(chosen.size());
    works.push_back({fragment, std::move(chosen)});
  }
  if (works.empty()) return false;
  if (compiled_for_ != table->schema) {
    function_ = evaluator_.Compile(schema, field);
    compiled_for_ = table->schema;
  }

  round_end_ = std::chrono::steady_clock::now() + kRoundTime;
  transaction.store().threads().ForEach(
      works.size(), [&](size_t i) { ComputeFragment(transaction, schema, works[i], monitor); });
  Publish(transaction, works);

  // Rows written from here on are left to the next job, so that steady writes cannot prolong this.
  choice_.rows.emplace();
  for (const FragmentWork& work : works) {
    *choice_.rows |= reader.IdsOf(*work.fragment, work.chosen - work.finished);
  }
  return !choice_.rows->empty();
}

void ColumnRefresh::ComputeFragment(Transaction& transaction, const Schema& schema,
                                    FragmentWork& work, Monitor& monitor) {
  const Field& field = schema.Get(field_);
  Fields involved = {&field};
  for (const Field& input : schema.fields) {
    if (field.Reads(input.id)) involved.push_back(&input);
  }
  std::vector<Bitmap> batches;
  for (Span span : work.fragment->Spans(involved)) {
    Bitmap batch = work.chosen & Bitmap::Range(span.begin, span.end);
    if (!batch.empty()) batches.push_back(std::move(batch));
  }

  Bitmap positions;
  std::vector<ArrayPtr> chunks;
  auto write = [&] {
    if (positions.empty()) return;
    work.overlays.push_back(transaction.Files(table_).WriteOverlay(
        std::exchange(positions, {}), {&field}, {std::exchange(chunks, {})}));
  };
  ThreadBudget& threads = transaction.store().threads();
  for (size_t next = 0; next < batches.size() && std::chrono::steady_clock::now() < round_end_;) {
    // A few scattered cells are not worth a thread.
    size_t width = batches[next].size() < 1024 ? 1 : threads.limit();
    std::vector<Computed> wave(std::min(batches.size() - next, width));
    threads.ForEach(wave.size(), [&](size_t i) {
      wave[i] = ComputeCells(transaction.store().reader(), schema, *work.fragment,
                             batches[next + i], monitor);
    });
    for (Computed& computed : wave) {
      work.finished |= batches[next++];
      work.unchanged |= computed.unchanged;
      work.failures.merge(computed.failures);
      positions |= computed.evaluated;
      if (computed.values) chunks.push_back(computed.values);
    }
    if (ByteSize(chunks) >= static_cast<int64_t>(kFragmentBytes)) write();
  }
  write();
}

ColumnRefresh::Computed ColumnRefresh::ComputeCells(const CellReader& reader, const Schema& schema,
                                                    const Fragment& fragment,
                                                    const Bitmap& positions,
                                                    Monitor& monitor) const {
  monitor.Check();
  const Field& field = schema.Get(field_);
  Computed computed{.evaluated = positions};
  Fields inputs;
  for (const NamedField& named : field.computation.value().inputs) {
    const Field& input = schema.Get(named.id);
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
  CellResults results = function_->Compute(arguments, computed.evaluated.size(), monitor);
  computed.values = results.values;
  Bitmap was_fresh = computed.evaluated & fragment.States(field_).fresh;
  if (results.failures.empty() && was_fresh.empty()) return computed;

  Indices places = computed.evaluated.Values();
  Indices changed;
  for (auto& [row, message] : results.failures) {
    computed.failures[places[row]] = std::move(message);
    changed.push_back(places[row]);
  }
  if (!was_fresh.empty()) {
    ArrayPtr old_values = reader.Read(fragment, field, computed.evaluated);
    for (uint32_t row : Differences(old_values, computed.values)) changed.push_back(places[row]);
    computed.unchanged = was_fresh - Bitmap::Of(changed);
  }
  return computed;
}

void ColumnRefresh::Publish(Transaction& transaction, const std::vector<FragmentWork>& works) {
  const CellReader& reader = transaction.store().reader();
  Draft& draft = transaction.Edit(table_, Operation::kRefresh);
  RowIdSet published;
  RowIdSet changed;
  std::vector<RowError> errors;
  for (const FragmentWork& work : works) {
    if (work.finished.empty()) continue;
    const Fragment& fragment = *work.fragment;
    Indices failed_positions;
    for (const auto& [position, message] : work.failures) failed_positions.push_back(position);
    Bitmap failed = Bitmap::Of(failed_positions);
    auto failure = work.failures.begin();
    for (RowId row : reader.ReadIds(fragment, failed)) {
      errors.push_back({field_, row, job_, (failure++)->second});
    }

    for (const Overlay& overlay : work.overlays) draft.Attach(fragment.id(), overlay);
    draft.SetStates(fragment.id(), field_, work.finished, {work.finished - failed, failed});
    RowIdSet rows = reader.IdsOf(fragment, work.finished);
    published |= rows;
    changed |= rows - reader.IdsOf(fragment, work.unchanged | (failed & fragment.Failed(field_)));
    rows_done_ += static_cast<int64_t>(work.finished.size() - failed.size());
    rows_failed_ += static_cast<int64_t>(failed.size());
  }
  draft.NotePublished(field_, published);
  draft.NoteChanged(field_, changed);

  if (errors.empty()) return;
  if (first_error_.empty()) first_error_ = errors.front().message;
  transaction.DoAtCommit([table = table_, errors = std::move(errors)](SqlConnection& sql, auto&) {
    for (const RowError& error : errors) WriteRowError(sql, table, error);
  });
}

}  // namespace upwell
