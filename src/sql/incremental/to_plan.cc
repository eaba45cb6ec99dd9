#include "sql/incremental/to_plan.h"

#include <algorithm>
#include <duckdb/parser/tableref/table_function_ref.hpp>
#include <utility>

#include "sql/plan/walk.h"
#include "sql/scan/table_scan.h"

namespace upwell::sql::incremental {
namespace {

using Kind = Relation::Kind;
using OperatorPtr = dd::unique_ptr<dd::LogicalOperator>;
using Bindings = std::map<Column, dd::ColumnBinding>;

struct Plan {
  OperatorPtr op;
  Bindings bindings;

  void PutOnTop(OperatorPtr parent) {
    parent->AddChild(std::move(op));
    op = std::move(parent);
  }
  void Bind(dd::TableIndex table, const Columns& columns) {
    for (size_t i = 0; i < columns.size(); ++i)
      bindings[columns[i]] = {table, dd::ProjectionIndex(i)};
  }
};

Definitions Wanted(Definitions definitions, const ColumnSet& wanted) {
  std::erase_if(definitions, [&](const Definition& d) { return !wanted.contains(d.column); });
  return definitions;
}

template <typename Range>
Definitions AsTheyAre(const Range& columns) {
  Definitions definitions;
  for (const Column& column : columns) definitions.push_back({column, Ref(column)});
  return definitions;
}

class Planner {
 public:
  explicit Planner(Client& client)
      : client_(client), binder_(dd::Binder::CreateBinder(client.context())) {}

  OperatorPtr Run(const Relation& rows, const Columns& outputs) {
    Plan plan = Build(rows, {outputs.begin(), outputs.end()});
    Project(plan, AsTheyAre(outputs));
    if (has_subqueries_) {
      plan.op = dd::FlattenDependentJoins::DecorrelateIndependent(*binder_, std::move(plan.op));
    }
    plan.op->ResolveOperatorTypes();
    return std::move(plan.op);
  }

 private:
  dd::TableIndex NewTable() { return binder_->GenerateTableIndex(); }

  ExpressionPtr Bound(const Scalar& scalar, const Bindings& bindings) const {
    ExpressionPtr copy = scalar->Copy();
    ForEachColumnRef(copy, [&](dd::BoundColumnRefExpression& reference, ExpressionPtr& /*slot*/) {
      auto here = bindings.find(Column::Of(reference));
      reference.BindingMutable() =
          here != bindings.end() ? here->second : outer_.at(Column::Of(reference));
    });
    return copy;
  }

  Expressions Bound(const Scalars& scalars, const Bindings& bindings) const {
    Expressions expressions;
    for (const Scalar& scalar : scalars) expressions.push_back(Bound(scalar, bindings));
    return expressions;
  }

  Expressions Bound(const Definitions& definitions, const Bindings& bindings) const {
    Expressions expressions;
    for (const Definition& each : definitions) expressions.push_back(Bound(each.value, bindings));
    return expressions;
  }

  void Project(Plan& plan, const Definitions& definitions) {
    Expressions values = Bound(definitions, plan.bindings);
    if (values.empty()) values.push_back(Truth(true)->Copy());
    dd::TableIndex table = NewTable();
    plan.PutOnTop(dd::make_uniq<dd::LogicalProjection>(table, std::move(values)));
    plan.bindings.clear();
    plan.Bind(table, ColumnsOf(definitions));
  }

  Plan Build(const Relation& relation, const ColumnSet& wanted) {
    switch (relation.kind) {
      case Kind::kScan:
        return BuildScan(relation, wanted);
      case Kind::kCollected:
        return Leaf(relation, dd::make_uniq<dd::LogicalColumnDataGet>(
                                  NewTable(), relation.collection->Types(), *relation.collection));
      case Kind::kOneRow:
        return Leaf(relation, dd::make_uniq<dd::LogicalDummyScan>(NewTable()));
      case Kind::kTableFunction:
        return BuildTableFunction(relation, wanted);
      case Kind::kUnion:
        return BuildUnion(relation, wanted);
      case Kind::kJoin:
        return BuildJoin(relation, wanted);
      default:
        Plan plan = Input(relation, wanted);
        AddOperator(relation, wanted, plan);
        return plan;
    }
  }

  Plan Input(const Relation& relation, const ColumnSet& wanted, size_t index = 0) {
    return Build(*relation.inputs[index], relation.Needs(wanted, index));
  }

  static Plan Leaf(const Relation& relation, OperatorPtr op) {
    Plan plan{std::move(op)};
    plan.Bind(plan.op->GetTableIndex()[0], ColumnsOf(relation.defined));
    return plan;
  }

  Plan BuildScan(const Relation& relation, const ColumnSet& wanted) {
    TableEntry& entry = *relation.source->entry;
    auto scan = dd::make_uniq<TableScan>(entry, relation.snapshot, client_);
    scan->only = relation.only;
    dd::vector<dd::Identifier> names;
    for (const NamedField& column : entry.shape().columns) names.emplace_back(column.name);
    auto get = dd::make_uniq<dd::LogicalGet>(
        NewTable(), dd::BoundTableFunction(TableScanFunction()), std::move(scan),
        entry.GetColumns().GetColumnTypes(), std::move(names), entry.GetVirtualColumns());
    Plan plan;
    Definitions values;
    bool needs_casts = false;
    for (const Column& column : wanted) {
      dd::column_t position = relation.source->positions.at(column);
      dd::ProjectionIndex index = get->TryGetProjectionIndex(position);
      plan.bindings[column] = {get->table_index,
                               index.IsValid() ? index : get->AddColumnId(position)};
      // A stage stores a few types as others.
      Column stored{column.id, get->GetColumnType(dd::ColumnIndex(position))};
      needs_casts |= stored.type != column.type;
      values.push_back({column, Cast(client_.context(), Ref(stored), column.type)});
    }
    plan.op = std::move(get);
    if (needs_casts) Project(plan, values);
    return plan;
  }

  Plan BuildTableFunction(const Relation& relation, const ColumnSet& wanted) {
    const auto& original = relation.original->Cast<dd::LogicalGet>();
    auto get = dd::make_uniq<dd::LogicalGet>(NewTable(), original.function, nullptr,
                                             original.returned_types, original.names,
                                             original.virtual_columns);
    get->SetColumnIds(dd::vector<dd::ColumnIndex>(original.GetColumnIds()));
    get->parameters = original.parameters;
    get->named_parameters = original.named_parameters;
    get->source_ordinality = original.source_ordinality;
    get->ordinality_idx = original.ordinality_idx;
    get->input_table_types = original.input_table_types;
    get->input_table_names = original.input_table_names;
    // Not every function's bind data can be copied, but each can bind again, as when deserialized.
    dd::TableFunctionRef no_reference;
    dd::TableFunctionBindInput input(get->parameters, get->named_parameters, get->input_table_types,
                                     get->input_table_names, get->function.function_info.get(),
                                     nullptr, get->function, no_reference);
    Types types;
    dd::vector<dd::Identifier> names;
    get->bind_data = get->function.bind(client_.context(), input, types, names);
    if (!relation.inputs.empty()) {
      Plan arguments = Input(relation, wanted);
      Definitions in_order;
      for (const Scalar& argument : relation.operands) in_order.push_back(Definition::Of(argument));
      Project(arguments, in_order);
      get->AddChild(std::move(arguments.op));
    }
    return Leaf(relation, std::move(get));
  }

  Plan BuildUnion(const Relation& relation, const ColumnSet& wanted) {
    if (relation.inputs.size() == 1) return Input(relation, wanted);
    dd::vector<OperatorPtr> branches;
    for (size_t i = 0; i < relation.inputs.size(); ++i) {
      Plan branch = Input(relation, wanted, i);
      Project(branch, AsTheyAre(wanted));
      branches.push_back(std::move(branch.op));
    }
    dd::TableIndex table = NewTable();
    Plan plan{dd::make_uniq<dd::LogicalSetOperation>(
        table, std::max<size_t>(wanted.size(), 1), std::move(branches),
        dd::LogicalOperatorType::LOGICAL_UNION, /*setop_all=*/true)};
    plan.Bind(table, {wanted.begin(), wanted.end()});
    return plan;
  }

  Plan BuildJoin(const Relation& join, const ColumnSet& wanted) {
    Plan plan = Input(join, wanted);
    Bindings enclosing = outer_;
    for (const auto& [column, binding] : plan.bindings) outer_[column] = binding;
    Plan right = Input(join, wanted, 1);
    outer_ = std::move(enclosing);

    Bindings both = plan.bindings;
    both.merge(right.bindings);
    dd::vector<dd::JoinCondition> conditions;
    for (const JoinTerm& term : join.terms) {
      conditions.push_back(term.right ? dd::JoinCondition(Bound(term.left, both),
                                                          Bound(term.right, both), term.comparison)
                                      : dd::JoinCondition(Bound(term.left, both)));
    }
    if (join.IsDependentJoin()) {
      plan.PutOnTop(DependentJoin(join, both, std::move(conditions)));
      plan.op->AddChild(std::move(right.op));
    } else if (conditions.empty() && join.join_type == dd::JoinType::INNER) {
      plan.op = dd::make_uniq<dd::LogicalCrossProduct>(std::move(plan.op), std::move(right.op));
    } else {
      plan.op = dd::LogicalComparisonJoin::CreateJoin(join.join_type, dd::JoinRefType::REGULAR,
                                                      std::move(plan.op), std::move(right.op),
                                                      std::move(conditions));
    }
    if (join.KeepsRightColumns()) plan.bindings = std::move(both);
    if (join.join_type != dd::JoinType::MARK) return plan;
    plan.Bind(plan.op->Cast<dd::LogicalJoin>().mark_index = NewTable(), ColumnsOf(join.defined));
    if (auto* comparison = dynamic_cast<dd::LogicalComparisonJoin*>(plan.op.get())) {
      comparison->mark_types = join.original->Cast<dd::LogicalComparisonJoin>().mark_types;
    }
    return plan;
  }

  OperatorPtr DependentJoin(const Relation& join, const Bindings& bindings,
                            dd::vector<dd::JoinCondition> conditions) {
    has_subqueries_ = true;
    const auto& original = join.original->Cast<dd::LogicalDependentJoin>();
    auto op = dd::make_uniq<dd::LogicalDependentJoin>(join.join_type);
    // DuckDB numbers the rows if it cannot group them by what the subquery reads.
    op->perform_delim =
        original.perform_delim && std::ranges::none_of(join.operands, [](const Scalar& read) {
          return read->GetReturnType().IsNested();
        });
    op->any_join = original.any_join;
    // That shortcut is judged by projections, of which this plan has fewer than the original.
    op->propagate_null_values = false;
    if (!conditions.empty()) op->condition = std::move(conditions[0].JoinExpressionReference());
    for (const ExpressionPtr& column : Bound(join.operands, bindings)) {
      op->correlated_columns.AddColumnToBack(
          dd::CorrelatedColumnInfo(column->Cast<dd::BoundColumnRefExpression>()));
    }
    if (!op->perform_delim) {
      op->correlated_columns.AddColumn(
          {{NewTable(), dd::ProjectionIndex(0)}, dd::LogicalType::BIGINT, "delim_index", 0});
      op->correlated_columns.SetDelimIndexToZero();
    }
    return op;
  }

  void AddOperator(const Relation& relation, const ColumnSet& wanted, Plan& plan) {
    Definitions made = Wanted(relation.defined, wanted);
    auto add_calls = [&](OperatorPtr op, const Definitions& calls) {
      op->expressions = Bound(calls, plan.bindings);
      plan.Bind(op->GetTableIndex()[0], ColumnsOf(calls));
      plan.PutOnTop(std::move(op));
    };
    switch (relation.kind) {
      case Kind::kFilter:
        plan.PutOnTop(dd::make_uniq<dd::LogicalFilter>());
        plan.op->expressions = Bound(relation.operands, plan.bindings);
        return;
      case Kind::kExtend:
        if (made.empty()) return;
        for (const Column& column : wanted) {
          if (relation.input()->columns.contains(column)) made.push_back({column, Ref(column)});
        }
        return Project(plan, made);
      case Kind::kUnnest:
        return add_calls(dd::make_uniq<dd::LogicalUnnest>(NewTable()), relation.defined);
      case Kind::kWindow:
        if (!made.empty()) add_calls(dd::make_uniq<dd::LogicalWindow>(NewTable()), made);
        return;
      case Kind::kValues:
        return AddValues(relation, plan);
      case Kind::kAggregate:
        AddAggregate(relation.groups, made, plan);
        // DuckDB gives a correlated count its zero in the operator above.
        if (!relation.outer.empty()) Project(plan, AsTheyAre(wanted));
        return;
      case Kind::kDistinctOn:
        return AddDistinct(relation, plan);
      case Kind::kOrder:
        return plan.PutOnTop(dd::make_uniq<dd::LogicalOrder>(
            Orders(relation.original->Cast<dd::LogicalOrder>().orders, relation, plan)));
      case Kind::kLimit: {
        const auto& limit = relation.original->Cast<dd::LogicalLimit>();
        return plan.PutOnTop(
            dd::make_uniq<dd::LogicalLimit>(Copy(limit.limit_val), Copy(limit.offset_val)));
      }
      default:
        return;
    }
  }

  void AddValues(const Relation& values, Plan& plan) {
    Columns columns = ColumnsOf(values.defined);
    dd::vector<Expressions> rows;
    for (auto next = values.operands.begin(); next != values.operands.end();
         next += std::ssize(columns)) {
      rows.push_back(Bound(Scalars(next, next + std::ssize(columns)), plan.bindings));
    }
    dd::TableIndex table = NewTable();
    plan.PutOnTop(
        dd::make_uniq<dd::LogicalExpressionGet>(table, TypesOf(columns), std::move(rows)));
    plan.bindings.clear();
    plan.Bind(table, columns);
  }

  void AddAggregate(const Definitions& groups, const Definitions& aggregates, Plan& plan) {
    if (groups.empty() && aggregates.empty()) {
      plan = {dd::make_uniq<dd::LogicalDummyScan>(NewTable())};
      return;
    }
    dd::TableIndex keys = NewTable();
    dd::TableIndex values = NewTable();
    auto op = dd::make_uniq<dd::LogicalAggregate>(keys, values, Bound(aggregates, plan.bindings));
    op->groups = Bound(groups, plan.bindings);
    if (!groups.empty()) op->grouping_sets.emplace_back();
    for (size_t i = 0; i < groups.size(); ++i) op->grouping_sets[0].emplace(i);
    plan.PutOnTop(std::move(op));
    plan.bindings.clear();
    plan.Bind(keys, ColumnsOf(groups));
    plan.Bind(values, ColumnsOf(aggregates));
  }

  void AddDistinct(const Relation& distinct, Plan& plan) {
    auto op = dd::make_uniq<dd::LogicalDistinct>(Bound(PartitionKeys(distinct), plan.bindings),
                                                 dd::DistinctType::DISTINCT_ON);
    if (distinct.original != nullptr) {
      op->order_by = dd::make_uniq<dd::BoundOrderModifier>();
      op->order_by->orders =
          Orders(distinct.original->Cast<dd::LogicalDistinct>().order_by->orders, distinct, plan);
    }
    plan.PutOnTop(std::move(op));
  }

  // The keys are the last of the operands.
  dd::vector<dd::BoundOrderByNode> Orders(const dd::vector<dd::BoundOrderByNode>& directions,
                                          const Relation& relation, const Plan& plan) const {
    dd::vector<dd::BoundOrderByNode> orders;
    auto key = relation.operands.end() - std::ssize(directions);
    for (const dd::BoundOrderByNode& order : directions) {
      orders.emplace_back(order.type, order.null_order, Bound(*key++, plan.bindings));
    }
    return orders;
  }

  static dd::BoundLimitNode Copy(const dd::BoundLimitNode& limit) {
    switch (limit.Type()) {
      case dd::LimitNodeType::CONSTANT_VALUE:
        return dd::BoundLimitNode::ConstantValue(static_cast<int64_t>(limit.GetConstantValue()));
      case dd::LimitNodeType::CONSTANT_PERCENTAGE:
        return dd::BoundLimitNode::ConstantPercentage(limit.GetConstantPercentage());
      default:
        return {};
    }
  }

  Client& client_;
  dd::shared_ptr<dd::Binder> binder_;
  Bindings outer_;
  bool has_subqueries_ = false;
};

}  // namespace

dd::unique_ptr<dd::LogicalOperator> ToPlan(Client& client, const Relation& rows,
                                           const Columns& outputs) {
  return Planner(client).Run(rows, outputs);
}

}  // namespace upwell::sql::incremental
