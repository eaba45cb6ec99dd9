#pragma once

// A query as an immutable tree, whose parts can be shared, and so recombined cheaply.

#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <utility>

#include "sql/catalog/table_entry.h"
#include "sql/incremental/scalar.h"

namespace upwell::sql::incremental {

// The query holds something that there is no rule for. The message names it.
class Unmaintainable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A table as one part of a query reads it, or the table of a stage.
struct Source {
  TableEntry* entry = nullptr;
  std::map<Column, dd::column_t> positions;
  ColumnSet read;
  // The table at the last refresh and now. They agree in all that is read, but for `touched`.
  SnapshotPtr before;
  SnapshotPtr after;
  RowIdSet touched;
};

struct JoinTerm {
  Scalar left;
  dd::ExpressionType comparison = dd::ExpressionType::INVALID;
  Scalar right;  // Null if `left` is a whole condition.
};

struct Relation;
// Null stands for no rows, and the functions that build relations pass it on.
using RelationPtr = std::shared_ptr<const Relation>;
using Relations = std::vector<RelationPtr>;

struct Relation {
  enum class Kind : uint8_t {
    kScan,
    kCollected,
    kOneRow,
    kValues,
    kTableFunction,
    kFilter,
    kExtend,  // Adds columns to those of its input.
    kUnnest,
    kUnion,  // Each input gives the same columns.
    kJoin,
    kOrder,
    kAggregate,
    kWindow,
    kDistinctOn,
    kLimit,
    kShared,  // Its input is read in several places, and worth computing once.
  };

  Kind kind{};
  Relations inputs;
  // The columns that it makes. Those with no value come by position from what it reads.
  Definitions defined;
  Definitions groups;
  // Conditions, sort keys, DISTINCT ON targets, arguments, or a subquery's correlated columns.
  Scalars operands;
  dd::JoinType join_type = dd::JoinType::INVALID;
  std::vector<JoinTerm> terms;
  // The operator of DuckDB's plan that has the other details.
  const dd::LogicalOperator* original = nullptr;

  std::shared_ptr<Source> source;
  SnapshotPtr snapshot;
  std::shared_ptr<const std::vector<Bitmap>> only;
  std::shared_ptr<dd::ColumnDataCollection> collection;

  ColumnSet columns;
  ColumnSet outer;  // What it reads from the row of an enclosing query.

  const RelationPtr& input() const { return inputs.front(); }
  bool IsDependentJoin() const {
    return original != nullptr && original->type == dd::LogicalOperatorType::LOGICAL_DEPENDENT_JOIN;
  }
  bool KeepsRightColumns() const;
  bool CallsPython() const;
  // Whether a row of the input that fails a condition on its own columns makes no other difference.
  bool LetsFiltersPass(size_t input) const;
  // What must be read of an input in order to give `wanted`.
  ColumnSet Needs(const ColumnSet& wanted, size_t input) const;
};

// Works out `outer`, and `columns` unless they are given.
RelationPtr Make(Relation relation);
RelationPtr WithInputs(const Relation& relation, Relations inputs);
template <typename Change>
RelationPtr MapInputs(const Relation& relation, const Change& change) {
  Relations inputs;
  for (const RelationPtr& input : relation.inputs) inputs.push_back(change(input));
  return WithInputs(relation, std::move(inputs));
}

RelationPtr Extend(RelationPtr input, Definitions definitions);
// Gives `names` in place of `columns`, and nothing else.
RelationPtr Rename(RelationPtr input, const Columns& columns, const Columns& names);
// Puts the condition as low in the tree as it can safely go.
RelationPtr Filter(const RelationPtr& input, const Scalar& condition);
RelationPtr Union(Relations inputs);
RelationPtr Join(dd::JoinType type, RelationPtr left, RelationPtr right,
                 std::vector<JoinTerm> terms);
// With no groups it gives one row, unless there is no input.
RelationPtr Summarize(RelationPtr input, Definitions groups, Definitions aggregates = {});

// The same join with its sides exchanged.
Relation Mirrored(Relation join, dd::JoinType type);
// Of a window or DISTINCT ON.
Scalars PartitionKeys(const Relation& relation);
// Of a LIMIT that is a positive number of rows, with no OFFSET.
std::optional<uint64_t> RowLimit(const Relation& limit);

bool Contains(const Relation& relation, const std::function<bool(const Relation&)>& test);
// Adds to each source's `read`.
void NoteReads(const Relation& relation, const ColumnSet& wanted);

}  // namespace upwell::sql::incremental
