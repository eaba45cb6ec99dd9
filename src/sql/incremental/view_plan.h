#pragma once

#include <string>
#include <vector>

#include "sql/incremental/from_plan.h"
#include "sql/incremental/stage.h"

namespace upwell::sql::incremental {

// The name of the bookkeeping column by which a view is kept in order.
inline constexpr const char* kSortKeyName = "__upwell_sort_key";

// A view's query, bound to one transaction's snapshot and divided into stages if it can be.
class ViewPlan {
 public:
  struct Step {
    std::unique_ptr<Stage> stage;
    ObjectId table{};
    SchemaPtr schema;  // That it is to have when computed afresh.
  };

  ViewPlan(Engine& engine, Transaction& transaction, const Object& view, Monitor& monitor);

  // What there is no rule for. If there is any, there are no steps.
  const std::string& obstacle() const { return obstacle_; }
  const std::vector<Step>& steps() const { return steps_; }
  uint64_t layout() const { return layout_; }
  const std::vector<std::shared_ptr<Source>>& sources() const { return query_.sources; }
  Queries& queries() { return queries_; }

  // The view's columns with the types that the query gives now, and where they are in its result.
  const Schema& visible() const { return visible_; }
  const std::vector<dd::idx_t>& positions() const { return positions_; }

  // Lets later stages read the step's table, as the transaction has it now.
  void Expose(const Step& step);

 private:
  void MatchColumns(dd::BoundStatement& bound);
  void Divide(dd::Binder& binder, uint64_t seed);
  SchemaPtr SchemaOf(const Stage& stage, ObjectId table, bool is_view);

  Transaction& transaction_;
  const Object& view_;
  Queries queries_;
  dd::unique_ptr<dd::LogicalOperator> bound_;
  Schema visible_;
  std::vector<dd::idx_t> positions_;
  Query query_;
  std::string obstacle_;
  std::vector<Step> steps_;
  uint64_t layout_ = 0;
};

}  // namespace upwell::sql::incremental
