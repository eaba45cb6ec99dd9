#pragma once

#include <optional>
#include <string>

#include "sql/incremental/delta.h"

namespace upwell::sql::incremental {

// What a stage works with while it is refreshed.
struct StageRun {
  Queries& queries;
  Delta& delta;
  Transaction& transaction;
  ObjectId table;
  SnapshotPtr stored;
  // It may give up where starting afresh looks cheaper.
  bool weighs_cost;
};

// A part of a query whose result is stored: an operator that cannot be refreshed from the change
// alone, with operators that keep no state below and above it. The last stage is the view.
class Stage {
 public:
  // `above` takes one row at a time, and starts with the innermost.
  Stage(RelationPtr input, Relations above) : input_(std::move(input)), above_(std::move(above)) {}
  virtual ~Stage() = default;

  // Call it once, when it is known what is read of the stage.
  void Prepare(dd::ClientContext& context, Columns visible, uint64_t seed);

  const RelationPtr& input() const { return input_; }
  const std::shared_ptr<Source>& source() const { return source_; }
  // The visible columns, and then the bookkeeping.
  const Columns& columns() const { return columns_; }
  size_t visible_count() const { return visible_count_; }

  // All its rows, given all those of its input.
  virtual RelationPtr Over(RelationPtr input) const = 0;
  // Brings the stored rows up to date. If it returns false, they must be computed afresh.
  virtual bool Apply(const StageRun& run) const = 0;
  virtual std::string Describe() const = 0;
  // How many stored rows a touched row of the input affects, given the ratio of their numbers.
  virtual double RowsPerInputRow(double ratio) const { return ratio; }
  // Whether computing it afresh would repeat calls of Python.
  virtual bool IsPrecious() const { return false; }
  virtual std::optional<Column> SortKey() const { return std::nullopt; }

 protected:
  // Returns the columns that it needs to have stored, visible or not.
  virtual Columns Plan(dd::ClientContext& context, uint64_t seed) = 0;

  RelationPtr Above(RelationPtr rows) const;
  // What the visible columns need of the operator.
  ColumnSet Wanted() const;
  Fields FieldsOf(const StageRun& run, const Columns& columns) const;

 private:
  RelationPtr input_;
  Relations above_;
  std::shared_ptr<Source> source_ = std::make_shared<Source>();
  Columns columns_;
  size_t visible_count_ = 0;
};

// Each takes its operator with the inputs that it is to read.
std::unique_ptr<Stage> MakeRowStage(RelationPtr rows);
std::unique_ptr<Stage> MakeCallStage(const RelationPtr& calls);
// `top` is an ORDER BY, or a LIMIT on one.
std::unique_ptr<Stage> MakeOrderedStage(const RelationPtr& top, Relations above);
// For an aggregate, a window, DISTINCT ON or any other LIMIT.
std::unique_ptr<Stage> MakeKeyedStage(const RelationPtr& op, Relations above);

}  // namespace upwell::sql::incremental
