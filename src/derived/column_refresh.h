#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <mutex>
#include <optional>

#include "derived/evaluator.h"
#include "derived/fragment_results.h"

namespace upwell {

// Which cells a refresh computes, beside or instead of all the pending ones.
struct CellChoice {
  std::optional<RowIdSet> rows;
  bool force = false;
  bool retry_failed = false;
  static auto Members(auto& self) { return std::tie(self.rows, self.force, self.retry_failed); }
};

// The chosen cells of a fragment, whether or not their inputs are ready.
Bitmap ChosenCells(const CellReader& reader, const Fragment& fragment, FieldId field,
                   const CellChoice& choice);
// The positions at which some input of the column is itself pending.
Bitmap AwaitingInput(const Fragment& fragment, const Schema& schema, const Field& field);

// Computes the cells that were chosen when it began, a round at a time, so that each round can be
// published in a commit of its own.
class ColumnRefresh {
 public:
  ColumnRefresh(Evaluator& evaluator, ObjectId table, FieldId field, JobId job, CellChoice choice)
      : evaluator_(evaluator),
        table_(table),
        field_(field),
        job_(job),
        choice_(std::move(choice)) {}

  // Adds a round's results to the transaction. Returns whether there is more to do. While a slow
  // batch holds the round up, what is ready goes into other transactions, given to `commit_early`.
  bool Advance(Transaction& transaction, Monitor& monitor,
               const std::function<void(Transaction&)>& commit_early);

  int64_t rows_total() const { return rows_total_; }
  int64_t rows_done() const { return rows_done_; }
  int64_t rows_failed() const { return rows_failed_; }
  const std::string& first_error() const { return first_error_; }
  // Whether it gave up, since a function failed for nearly every row.
  bool has_given_up() const;

 private:
  struct FragmentWork {
    FragmentPtr fragment;
    Bitmap left;
    FragmentResults results{fragment};
  };

  void StartRetry(Monitor& monitor);
  void FindWork(const CellReader& reader, const Snapshot& table);
  void ComputeInBackground(Transaction& transaction, const std::function<void()>& compute,
                           Monitor& monitor, const std::function<void(Transaction&)>& commit_early);
  void ComputeFragment(Transaction& transaction, FragmentWork& work, Monitor& monitor);
  BatchResults ComputeCells(const CellReader& reader, const Fragment& fragment,
                            const Bitmap& positions, Monitor& monitor);
  std::vector<FragmentResults> TakeResults();
  void Publish(Transaction& transaction, std::vector<FragmentResults> finished);

  Evaluator& evaluator_;
  ObjectId table_;
  FieldId field_;
  JobId job_;
  CellChoice choice_;

  SchemaPtr compiled_for_;
  std::unique_ptr<CellFunction> function_;
  Fields outputs_;
  std::optional<Duration> row_timeout_;
  double max_failed_fraction_ = 0;
  std::chrono::steady_clock::time_point round_end_;
  std::vector<FragmentWork> works_;
  std::mutex results_mutex_;
  std::vector<FragmentResults> written_;
  int64_t rows_total_ = 0;
  int64_t rows_done_ = 0;
  int64_t rows_failed_ = 0;
  std::string first_error_;
  // Of the rows given to a Python function, retries aside.
  std::atomic<int64_t> rows_called_ = 0;
  std::atomic<int64_t> calls_failed_ = 0;
  RowIdSet failed_rows_;
  int retries_ = 0;
  bool is_retry_next_ = false;
};

}  // namespace upwell
