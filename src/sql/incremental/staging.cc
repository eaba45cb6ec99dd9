#include "sql/incremental/staging.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "sql/incremental/totals.h"

namespace upwell::sql::incremental {
namespace {

using Kind = Relation::Kind;

bool IsProjection(const Relation& relation) {
  return relation.kind == Kind::kExtend && !relation.CallsPython();
}

bool IsTopN(const Relation& relation) {
  return relation.kind == Kind::kLimit && relation.input()->kind == Kind::kOrder &&
         RowLimit(relation).has_value();
}

// A correlated subquery is run again on the old data, so it must give what it gave then.
void RequireRepeatable(const Relation& part) {
  if (part.CallsPython()) throw Unmaintainable("a Python function in a correlated subquery");
  if (part.kind == Kind::kLimit) throw Unmaintainable("LIMIT in a correlated subquery");
  if (part.kind == Kind::kWindow) throw Unmaintainable("a window in a correlated subquery");
  if (part.kind == Kind::kDistinctOn) throw Unmaintainable("DISTINCT ON in a correlated subquery");
  for (const Definition& call : part.defined) {
    if (part.kind != Kind::kAggregate || IsRepeatable(call.value)) continue;
    throw Unmaintainable(
        Text(call.value->Cast<dd::BoundAggregateExpression>().Function().GetName()) +
        "() in a correlated subquery, where its result may depend on the order of rows");
  }
}

class Divider {
 public:
  std::vector<std::unique_ptr<Stage>> Run(const RelationPtr& query) {
    RelationPtr top = Cut(query, /*is_final=*/true);
    if (stages_.empty() || top->source != stages_.back()->source()) Store(MakeRowStage(top), *top);
    return std::move(stages_);
  }

 private:
  // The relation, with each part that is stored replaced by a scan of its stage.
  RelationPtr Cut(const RelationPtr& relation, bool is_final = false) {
    if (auto known = cut_.find(relation); known != cut_.end()) return known->second;
    if (!relation->outer.empty()) {
      RequireRepeatable(*relation);
      return CutInputs(*relation);
    }
    return cut_[relation] = CutIndependent(relation, is_final);
  }

  RelationPtr CutInputs(const Relation& relation) {
    return MapInputs(relation, [&](const RelationPtr& input) { return Cut(input); });
  }

  RelationPtr CutIndependent(const RelationPtr& relation, bool is_final) {
    if (relation->CallsPython()) {
      if (relation->kind != Kind::kExtend)
        throw Unmaintainable("a Python function in a join or in VALUES");
      return Store(MakeCallStage(CutInputs(*relation)), *relation);
    }
    if (relation->kind == Kind::kShared) {
      RelationPtr rows = Cut(relation->input());
      return rows->source ? rows : Store(MakeRowStage(rows), *relation);
    }
    // What works row by row joins the stage below it, which then stores less, and needs no other
    // stage on top. A group or a place in an order must keep its one row, though.
    Relations above;
    RelationPtr op = relation;
    while (IsProjection(*op) || op->kind == Kind::kFilter || op->kind == Kind::kUnnest) {
      above.insert(above.begin(), op);
      op = op->input();
    }
    bool keeps_rows = std::ranges::all_of(above, [](auto& step) { return IsProjection(*step); });
    if (IsTopN(*op) || (op->kind == Kind::kOrder && is_final)) {
      if (!keeps_rows) return CutInputs(*relation);
      RelationPtr top = IsTopN(*op) ? WithInputs(*op, {CutInputs(*op->input())}) : CutInputs(*op);
      return Store(MakeOrderedStage(top, above), *relation);
    }
    bool is_keyed = op->kind == Kind::kWindow || op->kind == Kind::kDistinctOn ||
                    op->kind == Kind::kLimit || (op->kind == Kind::kAggregate && keeps_rows);
    return is_keyed ? Store(MakeKeyedStage(CutInputs(*op), above), *relation)
                    : CutInputs(*relation);
  }

  RelationPtr Store(std::unique_ptr<Stage> stage, const Relation& result) {
    return Make({.kind = Kind::kScan,
                 .source = stages_.emplace_back(std::move(stage))->source(),
                 .columns = result.columns});
  }

  std::vector<std::unique_ptr<Stage>> stages_;
  std::map<RelationPtr, RelationPtr> cut_;
};

}  // namespace

std::vector<std::unique_ptr<Stage>> DivideIntoStages(dd::ClientContext& context,
                                                     const RelationPtr& query,
                                                     const Columns& outputs, uint64_t seed) {
  std::vector<std::unique_ptr<Stage>> stages = Divider().Run(query);
  for (const std::unique_ptr<Stage>& stage : stages | std::views::reverse) {
    const ColumnSet& read = stage->source()->read;
    stage->Prepare(context, stage == stages.back() ? outputs : Columns(read.begin(), read.end()),
                   seed);
  }
  return stages;
}

}  // namespace upwell::sql::incremental
