#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <mutex>
#include <optional>

#include "derived/cell_computer.h"

namespace upwell {

class Dispatcher;
class RayPool;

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
  using Committer = std::function<void(Transaction&)>;

  ColumnRefresh(Evaluator& evaluator, RayPool& ray, ObjectId table, FieldId field, JobId job,
                CellChoice choice);
  ~ColumnRefresh();

  // Adds a round's results to the transaction. Returns whether there is more to do. What is ready
  // while a slow batch holds the round up, and all that is computed on Ray, goes into other
  // transactions, given to `commit_early`.
  bool Advance(Transaction& transaction, Monitor& monitor, const Committer& commit_early);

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
  void FindWork(Transaction& transaction, const Snapshot& table);
  void Prepare(Transaction& transaction, const Snapshot& table);
  void NoteCalls(int64_t rows, int64_t failed);

  // Each returns whether there is more to do.
  bool RunRoundHere(Transaction& transaction, Monitor& monitor, const Committer& commit_early);
  bool RunRoundOnRay(Transaction& transaction, Monitor& monitor, const Committer& commit);

  std::chrono::milliseconds NextPythonRound();
  void ComputeInBackground(Transaction& transaction, const std::function<void()>& compute,
                           Monitor& monitor, const Committer& commit_early);
  void ComputeFragment(Transaction& transaction, FragmentWork& work, Monitor& monitor);
  std::vector<FragmentResults> TakeResults();
  // Returns whether there were any.
  bool CommitUnitsFromRay(Monitor& monitor, const Committer& commit);
  void LeaveRay(Monitor& monitor, const Committer& commit);
  void Publish(Transaction& transaction, std::vector<FragmentResults> finished);

  Evaluator& evaluator_;
  RayPool& ray_;
  ObjectId table_;
  FieldId field_;
  JobId job_;
  CellChoice choice_;
  // What remains of the chosen cells, in the snapshot that `left_in_` pins. Null before a pass.
  std::vector<FragmentRows> left_;
  std::unique_ptr<Transaction> left_in_;

  SchemaPtr prepared_for_;
  Fields outputs_;
  // Such an expression is slow, and may succeed where it has failed.
  bool calls_python_ = false;
  std::optional<CellComputer> computer_;
  std::optional<Duration> row_timeout_;
  std::atomic<double> max_failed_fraction_ = 0;
  std::chrono::steady_clock::time_point round_end_;
  int rounds_ = 0;
  // The time between rounds, which goes on commits.
  std::chrono::steady_clock::time_point paused_at_;
  std::chrono::steady_clock::duration paused_{};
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
  std::atomic<int> retries_ = 0;
  bool is_retry_next_ = false;
  std::unique_ptr<Dispatcher> dispatcher_;  // Last, since its threads use the counts above.
};

}  // namespace upwell
