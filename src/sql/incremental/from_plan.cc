#include "sql/incremental/from_plan.h"

#include <algorithm>
#include <utility>

#include "sql/plan/walk.h"
#include "sql/scan/table_scan.h"

namespace upwell::sql::incremental {
namespace {

using Kind = Relation::Kind;
using Op = dd::LogicalOperatorType;

// A CTE with no more operators than this is copied to each place that reads it.
constexpr int kSmallQuery = 12;

std::string NameOfConstruct(const dd::LogicalOperator& op) {
  switch (op.type) {
    case Op::LOGICAL_RECURSIVE_CTE:
      return "a recursive CTE";
    case Op::LOGICAL_ASOF_JOIN:
      return "an ASOF join";
    case Op::LOGICAL_POSITIONAL_JOIN:
      return "a POSITIONAL join";
    case Op::LOGICAL_CHUNK_GET:
      return "DESCRIBE or SHOW";
    default:
      return dd::LogicalOperatorToString(op.type);
  }
}

bool IsWorthSharing(const Relation& query) {
  int size = 0;
  return Contains(query, [&](const Relation& part) {
    return ++size > kSmallQuery || part.kind >= Kind::kAggregate || part.CallsPython();
  });
}

RelationPtr Shared(RelationPtr input) {
  return Make({.kind = Kind::kShared, .inputs = {std::move(input)}});
}

// Calls of Python get an operator to themselves, so that their results can be stored.
RelationPtr ExtendApart(RelationPtr input, Definitions definitions) {
  auto calls = std::ranges::stable_partition(
      definitions, [](const Definition& d) { return !CallsPython(d.value); });
  return Extend(Extend(std::move(input), {definitions.begin(), calls.begin()}),
                {calls.begin(), calls.end()});
}

class Converter {
 public:
  explicit Converter(dd::ClientContext& context) : context_(context) {}

  Query Run(dd::LogicalOperator& plan) {
    ForEachOperator(plan, [&](dd::LogicalOperator& op) {
      if (op.type == Op::LOGICAL_CTE_REF)
        ++ctes_[op.Cast<dd::LogicalCTERef>().cte_index.index].uses;
    });
    RelationPtr rows = Convert(plan);
    return {rows, OutputsOf(plan), sources_};
  }

 private:
  struct Cte {
    int uses = 0;
    dd::LogicalOperator* plan = nullptr;
    RelationPtr shared;
    Columns outputs;
  };

  RelationPtr Convert(dd::LogicalOperator& op) {
    switch (op.type) {
      case Op::LOGICAL_GET:
        return ConvertGet(op.Cast<dd::LogicalGet>());
      case Op::LOGICAL_DUMMY_SCAN:
        return Make({.kind = Kind::kOneRow, .defined = Declare(op, {dd::LogicalType::INTEGER})});
      case Op::LOGICAL_EXPRESSION_GET:
        return ConvertValues(op.Cast<dd::LogicalExpressionGet>());
      case Op::LOGICAL_FILTER:
        return ConvertFilter(op);
      case Op::LOGICAL_PROJECTION: {
        RelationPtr input = Convert(*op.children[0]);
        return ExtendApart(input, Define(op.expressions, op.GetTableIndex()[0]));
      }
      case Op::LOGICAL_UNNEST:
        return Make(WithCalls(Kind::kUnnest, op, op.GetTableIndex()[0]));
      case Op::LOGICAL_AGGREGATE_AND_GROUP_BY:
        return ConvertAggregate(op.Cast<dd::LogicalAggregate>());
      case Op::LOGICAL_WINDOW:
        return ConvertWindow(op);
      case Op::LOGICAL_DISTINCT:
        return ConvertDistinct(op.Cast<dd::LogicalDistinct>());
      case Op::LOGICAL_ORDER_BY:
      case Op::LOGICAL_LIMIT:
        return ConvertModifier(op);
      case Op::LOGICAL_UNION:
        return ConvertUnion(op.Cast<dd::LogicalSetOperation>());
      case Op::LOGICAL_CROSS_PRODUCT:
      case Op::LOGICAL_COMPARISON_JOIN:
      case Op::LOGICAL_ANY_JOIN:
      case Op::LOGICAL_DEPENDENT_JOIN:
        return ConvertJoin(op);
      case Op::LOGICAL_MATERIALIZED_CTE:
        ctes_[op.Cast<dd::LogicalCTE>().table_index.index].plan = op.children[0].get();
        return Convert(*op.children[1]);
      case Op::LOGICAL_CTE_REF:
        return ConvertCteRef(op.Cast<dd::LogicalCTERef>());
      default:
        throw Unmaintainable(NameOfConstruct(op));
    }
  }

  Scalar Convert(const dd::Expression& expression) {
    ExpressionPtr copy = expression.Copy();
    ForEachColumnRef(copy, [&](dd::BoundColumnRefExpression& reference, ExpressionPtr& /*slot*/) {
      reference.BindingMutable() = {dd::TableIndex(columns_.at(reference.Binding()).id),
                                    dd::ProjectionIndex(0)};
    });
    return Share(std::move(copy));
  }

  Columns OutputsOf(dd::LogicalOperator& op) {
    Columns outputs;
    for (dd::ColumnBinding binding : op.GetColumnBindings())
      outputs.push_back(columns_.at(binding));
    return outputs;
  }

  void Bind(dd::TableIndex table, const Columns& columns) {
    for (size_t i = 0; i < columns.size(); ++i) {
      columns_[{table, dd::ProjectionIndex(i)}] = columns[i];
    }
  }

  Definitions Declare(dd::LogicalOperator& op, const Types& types) {
    Definitions declared;
    for (const dd::LogicalType& type : types) declared.push_back({Column::New(type)});
    Bind(op.GetTableIndex()[0], ColumnsOf(declared));
    return declared;
  }

  Definitions Define(const Expressions& expressions, dd::TableIndex table) {
    Definitions definitions;
    for (const ExpressionPtr& value : expressions)
      definitions.push_back(Definition::Of(Convert(*value)));
    Bind(table, ColumnsOf(definitions));
    return definitions;
  }

  // For an operator whose expressions are calls of its own kind. An argument that calls Python is
  // computed below it.
  Relation WithCalls(Kind kind, dd::LogicalOperator& op, dd::TableIndex table) {
    RelationPtr input = Convert(*op.children[0]);
    Relation relation{.kind = kind, .defined = Define(op.expressions, table)};
    Definitions below;
    for (Definition& call : relation.defined) {
      if (!CallsPython(call.value)) continue;
      ExpressionPtr copy = call.value->Copy();
      dd::ExpressionIterator::EnumerateChildren(*copy, [&](ExpressionPtr& argument) {
        Definition lowered = Definition::Of(Share(argument->Copy()));
        if (CallsPython(lowered.value)) argument = Ref(below.emplace_back(lowered).column)->Copy();
      });
      call.value = Share(std::move(copy));
    }
    relation.inputs = {Extend(input, below)};
    return relation;
  }

  RelationPtr ConvertGet(dd::LogicalGet& get) {
    Relation relation{.kind = Kind::kTableFunction, .original = &get};
    if (!get.children.empty()) {
      if (get.function.GetName() == "summary") throw Unmaintainable("summary()");
      relation.inputs = {Convert(*get.children[0])};
      for (const Column& column : OutputsOf(*get.children[0]))
        relation.operands.push_back(Ref(column));
    }
    get.ResolveOperatorTypes();
    relation.defined = Declare(get, get.types);
    const TableScan* scan = TableScan::Of(get);
    if (scan == nullptr) return Make(std::move(relation));

    relation.kind = Kind::kScan;
    relation.source = sources_.emplace_back(
        std::make_shared<Source>(Source{.entry = &scan->entry, .after = scan->snapshot}));
    for (size_t i = 0; i < relation.defined.size(); ++i) {
      dd::column_t position = get.GetColumnIds()[i].GetPrimaryIndex();
      if (position == kAddressColumn) throw Unmaintainable("the addresses of rows");
      relation.source->positions[relation.defined[i].column] = position;
    }
    return Make(std::move(relation));
  }

  RelationPtr ConvertValues(dd::LogicalExpressionGet& values) {
    Relation relation{.kind = Kind::kValues, .inputs = {Convert(*values.children[0])}};
    for (const Expressions& row : values.expressions) {
      for (const ExpressionPtr& value : row) relation.operands.push_back(Convert(*value));
    }
    relation.defined = Declare(values, values.expr_types);
    return Make(std::move(relation));
  }

  RelationPtr ConvertFilter(dd::LogicalOperator& filter) {
    RelationPtr rows = Convert(*filter.children[0]);
    dd::LogicalFilter::SplitPredicates(filter.expressions);
    Scalars conditions;
    for (const ExpressionPtr& condition : filter.expressions)
      conditions.push_back(Convert(*condition));
    // Correlated conditions go on top, which leaves the rest of a subquery independent of them.
    std::ranges::stable_sort(conditions, {}, [&](const Scalar& condition) {
      return std::pair(!ReadsOnly(condition, rows->columns), CallsPython(condition));
    });
    for (Scalar condition : conditions) {
      if (CallsPython(condition)) {
        Definition outcome = Definition::Of(condition);
        rows = Extend(rows, {outcome});
        condition = Ref(outcome.column);
      }
      rows = Filter(rows, condition);
    }
    return rows;
  }

  RelationPtr ConvertAggregate(dd::LogicalAggregate& aggregate) {
    bool has_one_set = aggregate.grouping_sets.empty() ||
                       (aggregate.grouping_sets.size() == 1 &&
                        aggregate.grouping_sets[0].size() == aggregate.groups.size());
    if (!has_one_set || !aggregate.grouping_functions.empty()) {
      throw Unmaintainable("ROLLUP, CUBE or GROUPING SETS");
    }
    Relation calls = WithCalls(Kind::kAggregate, aggregate, aggregate.aggregate_index);
    Definitions groups = Define(aggregate.groups, aggregate.group_index);
    return Group(ExtendApart(calls.input(), groups), ColumnsOf(groups), calls.defined);
  }

  // A column of the input is the same column when it is grouped by.
  static RelationPtr Group(RelationPtr input, const Columns& keys, Definitions aggregates = {}) {
    Definitions groups;
    for (const Column& key : keys) {
      if (std::ranges::count(groups, key, &Definition::column) == 0)
        groups.push_back({key, Ref(key)});
    }
    return Summarize(std::move(input), std::move(groups), std::move(aggregates));
  }

  // Functions that share no partitioning become separate operators.
  RelationPtr ConvertWindow(dd::LogicalOperator& window) {
    Relation all = WithCalls(Kind::kWindow, window, window.GetTableIndex()[0]);
    RelationPtr rows = all.input();
    while (!all.defined.empty()) {
      Relation step{.kind = Kind::kWindow, .inputs = {rows}};
      auto partitions = [](const Definition& call) -> const Expressions& {
        return call.value->Cast<dd::BoundWindowExpression>().Partitions();
      };
      for (const ExpressionPtr& key : partitions(all.defined.front())) {
        step.operands.push_back(Share(key->Copy()));
      }
      std::erase_if(all.defined, [&](const Definition& call) {
        Scalars common = step.operands;
        std::erase_if(common, [&](const Scalar& key) {
          return std::ranges::none_of(partitions(call),
                                      [&](auto& own) { return own->Equals(*key); });
        });
        if (common.empty() && !(step.operands.empty() && partitions(call).empty())) return false;
        step.operands = std::move(common);
        step.defined.push_back(call);
        return true;
      });
      rows = Make(std::move(step));
    }
    return rows;
  }

  RelationPtr ConvertDistinct(dd::LogicalDistinct& distinct) {
    RelationPtr input = Convert(*distinct.children[0]);
    Scalars targets;
    for (const ExpressionPtr& target : distinct.distinct_targets)
      targets.push_back(Convert(*target));
    for (size_t i = 0; distinct.order_by && i < distinct.order_by->orders.size(); ++i) {
      targets.push_back(Convert(*distinct.order_by->orders[i].expression));
    }
    return Distinct(input, OutputsOf(distinct), targets, distinct.order_by ? &distinct : nullptr);
  }

  // With `ordered`, its sort keys follow the targets.
  static RelationPtr Distinct(RelationPtr input, const Columns& outputs, const Scalars& targets,
                              const dd::LogicalDistinct* ordered) {
    ColumnSet keys;
    for (const Scalar& target : targets) keys.insert(Definition::Of(target).column);
    if (ordered == nullptr && keys == ColumnSet(outputs.begin(), outputs.end())) {
      return Group(std::move(input), outputs);
    }
    return Make({.kind = Kind::kDistinctOn,
                 .inputs = {std::move(input)},
                 .operands = targets,
                 .original = ordered});
  }

  RelationPtr ConvertModifier(dd::LogicalOperator& op) {
    Relation relation{.kind = op.type == Op::LOGICAL_LIMIT ? Kind::kLimit : Kind::kOrder,
                      .inputs = {Convert(*op.children[0])},
                      .original = &op};
    ForEachExpression(op, [&](const ExpressionPtr& key) {
      if (relation.kind == Kind::kLimit) throw Unmaintainable("a LIMIT that is not a constant");
      relation.operands.push_back(Convert(*key));
    });
    return Make(std::move(relation));
  }

  RelationPtr ConvertUnion(dd::LogicalSetOperation& all) {
    all.ResolveOperatorTypes();
    Columns outputs = ColumnsOf(Declare(all, all.types));
    Relations inputs;
    for (const auto& child : all.children) {
      RelationPtr input = Convert(*child);
      inputs.push_back(Rename(input, OutputsOf(*child), outputs));
    }
    if (all.setop_all) return Union(inputs);
    Scalars targets;
    for (const Column& column : outputs) {
      ExpressionPtr target = Ref(column)->Copy();
      dd::ExpressionBinder::PushCollation(context_, target, column.type);
      targets.push_back(Share(std::move(target)));
    }
    return Distinct(Union(inputs), outputs, targets, nullptr);
  }

  RelationPtr ConvertJoin(dd::LogicalOperator& op) {
    using enum dd::JoinType;
    Relation join{.kind = Kind::kJoin, .join_type = INNER, .original = &op};
    for (const auto& child : op.children) join.inputs.push_back(Convert(*child));
    if (op.type != Op::LOGICAL_CROSS_PRODUCT) join.join_type = op.Cast<dd::LogicalJoin>().join_type;
    if (join.join_type == RIGHT_SEMI || join.join_type == RIGHT_ANTI) {
      throw Unmaintainable("a right semi or anti join");
    }
    if (join.join_type == MARK) {
      join.defined = {{Column::New(dd::LogicalType::BOOLEAN)}};
      Bind(op.Cast<dd::LogicalJoin>().mark_index, ColumnsOf(join.defined));
    }
    if (op.type == Op::LOGICAL_COMPARISON_JOIN) {
      for (const dd::JoinCondition& term : op.Cast<dd::LogicalComparisonJoin>().conditions) {
        join.terms.push_back(
            term.IsComparison()
                ? JoinTerm{Convert(term.GetLHS()), term.GetComparisonType(), Convert(term.GetRHS())}
                : JoinTerm{Convert(term.GetJoinExpression())});
      }
    } else if (op.type == Op::LOGICAL_ANY_JOIN) {
      join.terms = {{Convert(*op.Cast<dd::LogicalAnyJoin>().condition)}};
    } else if (op.type == Op::LOGICAL_DEPENDENT_JOIN) {
      AddCorrelation(op.Cast<dd::LogicalDependentJoin>(), join);
    }
    if (join.join_type == RIGHT && !join.IsDependentJoin()) join = Mirrored(join, LEFT);
    // The rule for a full join reads each side twice, which must not compound.
    for (RelationPtr& input : join.inputs) {
      auto is_full = [](const Relation& part) { return part.join_type == OUTER; };
      if (is_full(join) && Contains(*input, is_full)) input = Shared(input);
    }
    return Make(std::move(join));
  }

  void AddCorrelation(const dd::LogicalDependentJoin& subquery, Relation& join) {
    if (join.join_type == dd::JoinType::RIGHT || join.join_type == dd::JoinType::OUTER) {
      throw Unmaintainable("a subquery in the condition of a right or full join");
    }
    if (subquery.condition) join.terms = {{Convert(*subquery.condition)}};
    ColumnSet seen;
    for (const dd::CorrelatedColumnInfo& column : subquery.correlated_columns) {
      // The one that is unknown is a row number that DuckDB adds.
      auto known = columns_.find(column.binding);
      if (known == columns_.end() || !seen.insert(known->second).second) continue;
      join.operands.push_back(Convert(*ColumnRef(column.type, column.binding, column.depth)));
    }
    join.inputs[1] = WithCallsOnLeft(join, join.inputs[1]);
    // Only whether there is a row matters to EXISTS.
    RelationPtr& right = join.inputs[1];
    if (join.join_type != dd::JoinType::MARK || subquery.condition || right->kind != Kind::kLimit)
      return;
    if (RowLimit(*right).has_value()) right = right->input();
  }

  // The arguments of a lateral function, as in `FROM t, unnest(f(x))`, depend on the left row
  // alone.
  static RelationPtr WithCallsOnLeft(Relation& join, const RelationPtr& right) {
    if (right->inputs.size() != 1) return right;
    Relation op = *right;
    op.inputs = {WithCallsOnLeft(join, right->input())};
    bool is_unconditional = !Contains(op, [](const Relation& part) {
      return part.kind != Kind::kExtend && part.kind != Kind::kOneRow;
    });
    for (Definition& call : op.defined) {
      if (!is_unconditional || !CallsPython(call.value) ||
          !ReadsOnly(call.value, join.input()->columns))
        continue;
      Definition on_left = Definition::Of(Uncorrelated(*call.value));
      join.inputs[0] = Extend(join.input(), {on_left});
      ExpressionPtr reference = Ref(on_left.column)->Copy();
      reference->Cast<dd::BoundColumnRefExpression>().DepthMutable() = 1;
      join.operands.push_back(call.value = Share(std::move(reference)));
    }
    return Make(std::move(op));
  }

  RelationPtr ConvertCteRef(dd::LogicalCTERef& reference) {
    Cte& cte = ctes_.at(reference.cte_index.index);
    if (!cte.shared) {
      RelationPtr rows = Convert(*cte.plan);
      cte.outputs = OutputsOf(*cte.plan);
      if (!rows->outer.empty()) throw Unmaintainable("a correlated CTE");
      if (cte.uses == 1 || !IsWorthSharing(*rows)) {
        Bind(reference.table_index, cte.outputs);
        return rows;
      }
      cte.shared = Shared(rows);
    }
    return Rename(cte.shared, cte.outputs, ColumnsOf(Declare(reference, reference.chunk_types)));
  }

  dd::ClientContext& context_;
  dd::column_binding_map_t<Column> columns_;
  std::map<dd::idx_t, Cte> ctes_;
  std::vector<std::shared_ptr<Source>> sources_;
};

}  // namespace

Query FromPlan(dd::ClientContext& context, dd::LogicalOperator& plan) {
  return Converter(context).Run(plan);
}

}  // namespace upwell::sql::incremental
