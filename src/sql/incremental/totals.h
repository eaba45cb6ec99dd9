#pragma once

#include <optional>

#include "sql/incremental/relation.h"

namespace upwell::sql::incremental {

// Whether an aggregate gives the same bits for the same rows in any order.
bool IsRepeatable(const Scalar& aggregate);

// Aggregates in a form that rows can be added to and taken out of.
class Totals {
 public:
  // Nothing unless there is such a form for them all.
  static std::optional<Totals> For(dd::ClientContext& context, const Definitions& aggregates);

  // The aggregates to compute and store, and how the original ones follow from them.
  Definitions States() const;
  const Definitions& results() const { return results_; }
  bool HasFloatSum() const;

  struct Adjustment {
    RelationPtr rows;  // With the new states.
    Scalar has_rows;
    Scalar is_stale;  // The change alone does not settle this group.
  };
  // `with_stored` joins the groups of the change to what is stored for them, given the aggregates
  // to compute of that change. `stored` has the column that each state is then in.
  Adjustment Adjust(const Column& is_new, const std::map<Column, Column>& stored,
                    const std::function<RelationPtr(Definitions)>& with_stored) const;

 private:
  enum class Kind : uint8_t { kCount, kExactSum, kFloatSum, kLeast, kGreatest };
  struct State {
    Kind kind;
    Definition aggregate;
    Column count;  // For a sum, of the values in it.
  };

  explicit Totals(dd::ClientContext& context) : context_(&context) {}
  bool Add(const Definition& aggregate);
  Column AddState(Kind kind, const Scalar& aggregate, const Column& count = {});
  Scalar BuiltIn(const char* name, const Scalars& arguments, const Scalar& filter) const;
  Scalar Adjusted(const State& state, const Scalar& stored, const Scalar& removed,
                  const Scalar& added, Scalar& is_stale) const;

  dd::ClientContext* context_;
  std::vector<State> states_;  // The count of rows comes first.
  Definitions results_;
};

}  // namespace upwell::sql::incremental
