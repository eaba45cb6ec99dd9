#include "sql/incremental/relation.h"

#include <algorithm>
#include <utility>

namespace upwell::sql::incremental {
namespace {

using Kind = Relation::Kind;

// All its expressions but those of the columns that it makes.
template <typename Visit>
void ForEachOperand(const Relation& relation, const Visit& visit) {
  for (const Scalar& operand : relation.operands) visit(operand);
  for (const Definition& group : relation.groups) visit(group.value);
  for (const JoinTerm& term : relation.terms) {
    visit(term.left);
    visit(term.right);
  }
}

ColumnSet ColumnsGiven(const Relation& relation) {
  ColumnSet columns;
  bool hides_input = relation.kind == Kind::kAggregate || relation.kind == Kind::kValues ||
                     relation.kind == Kind::kTableFunction;
  if (!relation.inputs.empty() && !hides_input) columns = relation.input()->columns;
  if (relation.KeepsRightColumns()) {
    columns.insert(relation.inputs[1]->columns.begin(), relation.inputs[1]->columns.end());
  }
  for (const Definition& group : relation.groups) columns.insert(group.column);
  for (const Definition& definition : relation.defined) columns.insert(definition.column);
  return columns;
}

}  // namespace

bool Relation::LetsFiltersPass(size_t input) const {
  switch (kind) {
    case Kind::kFilter:
    case Kind::kExtend:
    case Kind::kUnnest:
    case Kind::kOrder:
      return true;
    case Kind::kAggregate:
      return !groups.empty();
    case Kind::kJoin:
      return join_type == dd::JoinType::INNER || (input == 0 && join_type != dd::JoinType::OUTER);
    default:
      return false;
  }
}

bool Relation::KeepsRightColumns() const {
  using enum dd::JoinType;
  return kind == Kind::kJoin && join_type != SEMI && join_type != ANTI && join_type != MARK;
}

bool Relation::CallsPython() const {
  bool calls = std::ranges::any_of(defined, incremental::CallsPython, &Definition::value);
  ForEachOperand(*this, [&](const Scalar& scalar) { calls |= incremental::CallsPython(scalar); });
  return calls;
}

ColumnSet Relation::Needs(const ColumnSet& wanted, size_t input) const {
  ColumnSet needed = wanted;
  ForEachOperand(*this, [&](const Scalar& scalar) { AddReferences(scalar, needed); });
  for (const Definition& definition : defined) {
    // Each list that is unnested has a say in the number of rows.
    if (kind == Kind::kUnnest || wanted.contains(definition.column)) {
      AddReferences(definition.value, needed);
    }
  }
  std::erase_if(needed, [&](const Column& c) { return !inputs[input]->columns.contains(c); });
  return needed;
}

RelationPtr Make(Relation relation) {
  if (relation.columns.empty()) relation.columns = ColumnsGiven(relation);
  ColumnSet& outer = relation.outer = {};
  ForEachOperand(relation, [&](const Scalar& scalar) { AddReferences(scalar, outer); });
  for (const Definition& definition : relation.defined) AddReferences(definition.value, outer);
  for (const RelationPtr& input : relation.inputs) {
    outer.insert(input->outer.begin(), input->outer.end());
  }
  for (const RelationPtr& input : relation.inputs) {
    std::erase_if(outer, [&](const Column& column) { return input->columns.contains(column); });
  }
  return std::make_shared<const Relation>(std::move(relation));
}

RelationPtr WithInputs(const Relation& relation, Relations inputs) {
  if (relation.kind == Kind::kUnion) std::erase(inputs, nullptr);
  if (std::ranges::count(inputs, nullptr) > 0 || (inputs.empty() && !relation.inputs.empty())) {
    return nullptr;
  }
  auto copy = std::make_shared<Relation>(relation);
  copy->inputs = std::move(inputs);
  return copy;
}

RelationPtr Extend(RelationPtr input, Definitions definitions) {
  if (!input) return nullptr;
  std::erase_if(definitions,
                [&](const Definition& d) { return input->columns.contains(d.column); });
  if (definitions.empty()) return input;
  return Make(
      {.kind = Kind::kExtend, .inputs = {std::move(input)}, .defined = std::move(definitions)});
}

RelationPtr Rename(RelationPtr input, const Columns& columns, const Columns& names) {
  Relation renamed{.kind = Kind::kExtend, .inputs = {std::move(input)}};
  for (size_t i = 0; i < names.size(); ++i) renamed.defined.push_back({names[i], Ref(columns[i])});
  renamed.columns.insert(names.begin(), names.end());
  return Make(std::move(renamed));
}

RelationPtr Filter(const RelationPtr& input, const Scalar& condition) {
  if (!input) return nullptr;
  for (size_t i = 0; i < input->inputs.size() && !condition->CanThrow(); ++i) {
    if (!input->LetsFiltersPass(i) || !ReadsOnly(condition, input->inputs[i]->columns)) continue;
    // Conditions that would come to rest side by side are joined, to keep the tree low.
    Relations inputs = input->inputs;
    inputs[i] = Filter(inputs[i], condition);
    bool rests_here = input->kind == Kind::kFilter && inputs[i]->kind == Kind::kFilter;
    if (!rests_here || !input->outer.empty()) return WithInputs(*input, std::move(inputs));
  }
  Relation filter{.kind = Kind::kFilter, .inputs = {input}};
  if (input->kind == Kind::kFilter && input->outer.empty() &&
      ReadsOnly(condition, input->columns)) {
    filter = *input;
  }
  filter.operands.push_back(condition);
  return Make(std::move(filter));
}

RelationPtr Union(Relations inputs) {
  std::erase(inputs, nullptr);
  if (inputs.size() < 2) return inputs.empty() ? nullptr : inputs.front();
  Relation all{.kind = Kind::kUnion, .inputs = std::move(inputs)};
  all.columns = all.input()->columns;
  for (const RelationPtr& input : all.inputs) {
    std::erase_if(all.columns, [&](const Column& c) { return !input->columns.contains(c); });
  }
  return Make(std::move(all));
}

RelationPtr Join(dd::JoinType type, RelationPtr left, RelationPtr right,
                 std::vector<JoinTerm> terms) {
  if (!left) return nullptr;
  return Make({.kind = Kind::kJoin,
               .inputs = {std::move(left), std::move(right)},
               .join_type = type,
               .terms = std::move(terms)});
}

RelationPtr Summarize(RelationPtr input, Definitions groups, Definitions aggregates) {
  if (!input) return nullptr;
  return Make({.kind = Kind::kAggregate,
               .inputs = {std::move(input)},
               .defined = std::move(aggregates),
               .groups = std::move(groups)});
}

Relation Mirrored(Relation join, dd::JoinType type) {
  join.join_type = type;
  std::swap(join.inputs[0], join.inputs[1]);
  for (JoinTerm& term : join.terms) {
    if (term.right) term = {term.right, dd::FlipComparisonExpression(term.comparison), term.left};
  }
  return join;
}

Scalars PartitionKeys(const Relation& relation) {
  Scalars keys = relation.operands;
  if (relation.kind == Kind::kDistinctOn && relation.original != nullptr) {
    keys.resize(relation.original->Cast<dd::LogicalDistinct>().distinct_targets.size());
  }
  return keys;
}

std::optional<uint64_t> RowLimit(const Relation& limit) {
  const auto& op = limit.original->Cast<dd::LogicalLimit>();
  auto is_number = [](const dd::BoundLimitNode& node) {
    return node.Type() == dd::LimitNodeType::CONSTANT_VALUE;
  };
  bool skips = is_number(op.offset_val) && op.offset_val.GetConstantValue() > 0;
  if (skips || !is_number(op.limit_val) || op.limit_val.GetConstantValue() == 0)
    return std::nullopt;
  return op.limit_val.GetConstantValue();
}

bool Contains(const Relation& relation, const std::function<bool(const Relation&)>& test) {
  return test(relation) || std::ranges::any_of(relation.inputs, [&](const RelationPtr& input) {
           return Contains(*input, test);
         });
}

void NoteReads(const Relation& relation, const ColumnSet& wanted) {
  if (relation.source) relation.source->read.insert(wanted.begin(), wanted.end());
  for (size_t i = 0; i < relation.inputs.size(); ++i) {
    NoteReads(*relation.inputs[i], relation.Needs(wanted, i));
  }
}

}  // namespace upwell::sql::incremental
