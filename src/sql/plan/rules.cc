#include "sql/plan/rules.h"

#include <algorithm>
#include <duckdb/planner/subquery/recursive_dependent_join_planner.hpp>

#include "sql/authority/statements.h"
#include "sql/catalog/table_entry.h"
#include "sql/errors.h"
#include "sql/plan/cell_states.h"
#include "sql/plan/join_lookups.h"
#include "sql/plan/reads.h"
#include "sql/plan/walk.h"
#include "sql/scan/table_scan.h"

namespace upwell::sql {
namespace {

using Op = dd::LogicalOperatorType;

struct Write {
  const char* statement;
  const dd::TableCatalogEntry& table;
  bool returns_rows;
};

template <typename Operator>
Write Describe(dd::LogicalOperator& op, const char* statement) {
  return {statement, op.Cast<Operator>().table, op.Cast<Operator>().return_chunk};
}

std::optional<Write> WriteOf(dd::LogicalOperator& op) {
  switch (op.type) {
    case Op::LOGICAL_INSERT:
      return Describe<dd::LogicalInsert>(op, "INSERT");
    case Op::LOGICAL_UPDATE:
      return Describe<dd::LogicalUpdate>(op, "UPDATE");
    case Op::LOGICAL_DELETE:
      return Describe<dd::LogicalDelete>(op, "DELETE");
    case Op::LOGICAL_MERGE_INTO:
      return Describe<dd::LogicalMergeInto>(op, "MERGE");
    default:
      return std::nullopt;
  }
}

// A computed column that the statement leaves out gets the constant NULL; anything else writes it.
void RefuseInsertingComputed(const TableEntry& table, const Expressions& values) {
  for (size_t i = 0; i < table.fields().size() && i < values.size(); ++i) {
    if (table.fields()[i]->computation && !values[i]->IsFoldable())
      RefuseWritingComputed(*table.fields()[i]);
  }
}

void CheckWrite(dd::LogicalOperator& op, const Write& write, bool is_outermost) {
  const TableEntry* table = AsUpwellTable(&write.table);
  if (table == nullptr) {
    if (op.type != Op::LOGICAL_UPDATE) return;
    Refuse("UPDATE works only on tables in Upwell's catalog, and ", Text(write.table.name),
           " is a temporary or attached table.");
  }
  table->RequireWritable(write.statement);
  if (write.returns_rows) {
    Refuse("RETURNING is not supported: ", write.statement, " reports a count of rows.");
  }
  if (!is_outermost)
    Refuse(write.statement, " must be a statement of its own, not part of a WITH clause.");
  if (op.type == Op::LOGICAL_INSERT && !op.children.empty()) {
    RefuseInsertingComputed(*table, op.children[0]->expressions);
  }
  if (op.type != Op::LOGICAL_MERGE_INTO) return;
  for (const auto& [when, actions] : op.Cast<dd::LogicalMergeInto>().actions) {
    for (const auto& action : actions) {
      if (action->action_type == dd::MergeActionType::MERGE_INSERT) {
        RefuseInsertingComputed(*table, action->expressions);
      }
    }
  }
}

// DuckDB evaluates every arm's expressions for every row, so a cast that one arm's condition guards
// would fail on another arm's rows. This leaves the projection with bare columns alone.
void MoveExpressionsIntoArms(dd::LogicalMergeInto& merge) {
  auto& projection = merge.children[0]->Cast<dd::LogicalProjection>();
  Expressions old = std::exchange(projection.expressions, {});
  auto project = [&](dd::BoundColumnRefExpression& column, ExpressionPtr& slot) {
    auto held =
        std::ranges::find_if(projection.expressions, [&](auto& e) { return e->Equals(column); });
    if (held == projection.expressions.end()) {
      slot = Project(projection, std::move(slot));
    } else {
      dd::ProjectionIndex index(held - projection.expressions.begin());
      slot = ColumnRef(column.GetReturnType(), {projection.table_index, index});
    }
  };
  auto move_into_arm = [&](ExpressionPtr& expression) {
    ForEachColumnRef(expression, [&](dd::BoundColumnRefExpression& column, ExpressionPtr& slot) {
      slot = old[column.Binding().column_index]->Copy();
      ForEachColumnRef(slot, project);
    });
  };
  for (auto& [when, actions] : merge.actions) {
    for (auto& action : actions) {
      if (action->condition) move_into_arm(action->condition);
      std::ranges::for_each(action->expressions, move_into_arm);
    }
  }
  for (ExpressionPtr& key : merge.expressions) key = Project(projection, std::move(key));
  auto keep = [&](dd::idx_t index) {
    return dd::ColumnBinding::PushExpression(projection.expressions, std::move(old[index]))
        .GetIndex();
  };
  if (merge.source_marker.IsValid()) merge.source_marker = keep(merge.source_marker.GetIndex());
  merge.row_id_start = keep(merge.row_id_start);
}

void ApplyRules(Client& client, dd::LogicalOperator& root) {
  bool is_explain = root.type == Op::LOGICAL_EXPLAIN;
  bool runs = !is_explain ||
              root.Cast<dd::LogicalExplain>().explain_type == dd::ExplainType::EXPLAIN_ANALYZE;
  dd::LogicalOperator& plan = is_explain ? *root.children[0] : root;
  bool writes = false;
  uint64_t most_rows = 0;
  ForEachOperator(plan, [&](dd::LogicalOperator& op) {
    writes |= WriteOf(op).has_value() || op.type == Op::LOGICAL_CREATE_TABLE;
    const TableScan* scan =
        op.type == Op::LOGICAL_GET ? TableScan::Of(op.Cast<dd::LogicalGet>()) : nullptr;
    if (scan != nullptr) most_rows = std::max(most_rows, scan->RowCount());
  });
  AllowLookups(client.context(), most_rows);
  if (writes && is_explain && runs) RefuseExplainAnalyze();
  // A prepared statement's own plan has been through here already.
  if (plan.type == Op::LOGICAL_PREPARE || plan.type == Op::LOGICAL_EXECUTE) return;

  dd::LogicalOperator* outermost = &plan;
  while (outermost->type == Op::LOGICAL_MATERIALIZED_CTE) outermost = outermost->children[1].get();
  ForEachOperator(plan, [&](dd::LogicalOperator& op) {
    if (std::optional<Write> write = WriteOf(op)) CheckWrite(op, *write, &op == outermost);
  });
  if (runs) NoteReads(client, plan);
  ResolveCellStates(plan, writes);
  if (outermost->type == Op::LOGICAL_MERGE_INTO) {
    auto& merge = outermost->Cast<dd::LogicalMergeInto>();
    if (AsUpwellTable(&merge.table) != nullptr) MoveExpressionsIntoArms(merge);
  }
}

}  // namespace

void RefuseExplainAnalyze() {
  Refuse("EXPLAIN ANALYZE runs its statement, so it is refused for one that writes. Use EXPLAIN.");
}

void PlanSubqueries(dd::Binder& binder, dd::unique_ptr<dd::LogicalOperator>& plan) {
  bool has_any = false;
  ForEachOperator(*plan, [&](dd::LogicalOperator& op) {
    ForEachExpression(op, [&](const ExpressionPtr& held) { has_any |= held->HasSubquery(); });
  });
  if (has_any) dd::RecursiveDependentJoinPlanner::Plan(binder, plan);
}

void RegisterPlanRules(dd::DatabaseInstance& database) {
  dd::ExtensionLoader(database, "upwell").RegisterFunction(CellStateFunction());
  dd::PlannerExtension extension;
  extension.post_bind_function = [](dd::PlannerExtensionInput& input,
                                    dd::BoundStatement& statement) {
    // Settings are changed on connections that belong to no client.
    Client* client = Client::Find(input.context);
    if (client == nullptr || !statement.plan) return;
    ForDuckDb([&] {
      AuthorizeDatabases(*client, input.binder);
      if (statement.plan->type == Op::LOGICAL_SET) return;
      PlanSubqueries(input.binder, statement.plan);
      ApplyRules(*client, *statement.plan);
    });
  };
  dd::PlannerExtension::Register(dd::DBConfig::GetConfig(database), extension);
}

}  // namespace upwell::sql
