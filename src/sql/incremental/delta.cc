#include "sql/incremental/delta.h"

#include <algorithm>
#include <utility>

namespace upwell::sql::incremental {
namespace {

using Kind = Relation::Kind;
using enum dd::JoinType;

RelationPtr Reading(const Relation& scan, SnapshotPtr snapshot,
                    std::shared_ptr<const std::vector<Bitmap>> only = nullptr) {
  auto copy = std::make_shared<Relation>(scan);
  copy->snapshot = std::move(snapshot);
  copy->only = std::move(only);
  return copy;
}

const SnapshotPtr& TableAt(const Source& source, Version version) {
  return version == Version::kBefore && !source.touched.empty() ? source.before : source.after;
}

// Otherwise it is a join in which each row of the left side gives rows by itself.
bool IsSymmetric(const Relation& join) {
  return join.join_type == INNER && !join.IsDependentJoin();
}

bool IsEquality(dd::ExpressionType comparison) {
  return comparison == dd::ExpressionType::COMPARE_EQUAL ||
         comparison == dd::ExpressionType::COMPARE_NOT_DISTINCT_FROM;
}

// Those of the conditions that equate something of `left` with something of `right`.
std::vector<JoinTerm> Equalities(const Scalars& conditions, const Relation& left,
                                 const Relation& right) {
  Expressions parts = Copies(conditions);
  dd::LogicalFilter::SplitPredicates(parts);
  std::vector<JoinTerm> terms;
  for (const ExpressionPtr& part : parts) {
    if (!IsEquality(part->GetExpressionType())) continue;
    const auto& sides = part->Cast<dd::BoundFunctionExpression>();
    JoinTerm term{Uncorrelated(dd::BoundComparisonExpression::Left(sides)),
                  part->GetExpressionType(),
                  Uncorrelated(dd::BoundComparisonExpression::Right(sides))};
    if (!ReadsOnly(term.left, left.columns)) std::swap(term.left, term.right);
    if (ReadsOnly(term.left, left.columns) && ReadsOnly(term.right, right.columns)) {
      terms.push_back(std::move(term));
    }
  }
  return terms;
}

std::vector<JoinTerm> Equalities(const Relation& join) {
  Scalars conditions;
  for (const JoinTerm& term : join.terms) {
    conditions.push_back(term.right ? Compare(term.left, term.comparison, term.right) : term.left);
  }
  return Equalities(conditions, *join.inputs[0], *join.inputs[1]);
}

}  // namespace

bool Delta::HasChanged(const Relation& relation) {
  return Contains(
      relation, [](const Relation& part) { return part.source && !part.source->touched.empty(); });
}

RelationPtr Delta::At(const RelationPtr& relation, Version version) {
  if (relation->source) return Reading(*relation, TableAt(*relation->source, version));
  return MapInputs(*relation, [&](const RelationPtr& input) { return At(input, version); });
}

RelationPtr Delta::Touched(const RelationPtr& relation, Version version) {
  if (!HasChanged(*relation)) return nullptr;
  if (relation->source) return ChosenRows(*relation, version);
  if (relation->kind != Kind::kJoin) {
    return MapInputs(*relation, [&](const RelationPtr& input) { return Touched(input, version); });
  }
  if (relation->join_type == OUTER) return Touched(AsUnion(relation), version);

  const RelationPtr& left = relation->inputs[0];
  const RelationPtr& right = relation->inputs[1];
  if (IsSymmetric(*relation)) {
    RelationPtr new_right = Touched(right, version);
    return Union({WithInputs(*relation, {Touched(left, version), At(right, version)}),
                  new_right ? WithInputs(*relation, {Kept(left), new_right}) : nullptr});
  }
  const Affected& affected = AffectedBy(relation);
  if (affected.is_everything) return At(relation, version);
  Relations lefts = {Touched(left, version)};
  RelationPtr rest = affected.keys.empty() ? nullptr : Kept(left);
  for (const auto& [keys, terms] : affected.keys) {
    lefts.push_back(Join(SEMI, rest, keys, terms));
    rest = Join(ANTI, rest, keys, terms);
  }
  return WithInputs(*relation, {Union(lefts), At(right, version)});
}

RelationPtr Delta::Kept(const RelationPtr& relation) {
  if (!HasChanged(*relation)) return At(relation, Version::kAfter);
  if (relation->source) return KeptRows(*relation);
  if (relation->kind != Kind::kJoin || IsSymmetric(*relation)) {
    return MapInputs(*relation, [&](const RelationPtr& input) { return Kept(input); });
  }
  if (relation->join_type == OUTER) return Kept(AsUnion(relation));
  const Affected& affected = AffectedBy(relation);
  if (affected.is_everything) return nullptr;
  RelationPtr left = Kept(relation->inputs[0]);
  for (const auto& [keys, terms] : affected.keys) left = Join(ANTI, left, keys, terms);
  return WithInputs(*relation, {left, At(relation->inputs[1], Version::kAfter)});
}

RelationPtr Delta::Signed(const RelationPtr& relation, const Column& is_new) {
  return Union({Extend(Touched(relation, Version::kBefore), {{is_new, Truth(false)}}),
                Extend(Touched(relation, Version::kAfter), {{is_new, Truth(true)}})});
}

RelationPtr Delta::ChosenRows(const Relation& scan, Version version) const {
  const Snapshot& table = *TableAt(*scan.source, version);
  auto part = std::make_shared<Snapshot>(Snapshot{.table = table.table, .schema = table.schema});
  auto only = std::make_shared<std::vector<Bitmap>>();
  const CellReader& reader = queries_.client().transaction().store().reader();
  for (auto& [fragment, positions] : reader.Locate(table, scan.source->touched)) {
    part->fragments.push_back(std::move(fragment));
    only->push_back(std::move(positions));
  }
  return only->empty() ? nullptr : Reading(scan, part, only);
}

RelationPtr Delta::KeptRows(const Relation& scan) const {
  auto rest = std::make_shared<Snapshot>(*scan.source->after);
  const CellReader& reader = queries_.client().transaction().store().reader();
  for (FragmentPtr& fragment : rest->fragments) {
    fragment = fragment->Without(reader.PositionsOf(*fragment, scan.source->touched));
  }
  return rest->RowCount() == 0 ? nullptr : Reading(scan, rest);
}

const RelationPtr& Delta::AsUnion(const RelationPtr& full_join) {
  RelationPtr& both = unions_[full_join];
  if (both) return both;
  Relation matched = *full_join;
  matched.join_type = LEFT;
  Relation unmatched = Mirrored(*full_join, ANTI);
  unmatched.columns.clear();
  Definitions padding;
  for (const Column& column : full_join->input()->columns) {
    padding.push_back({column, Constant(dd::Value(column.type))});
  }
  return both = Union({Make(matched), Extend(Make(unmatched), padding)});
}

const Delta::Affected& Delta::AffectedBy(const RelationPtr& join) {
  if (auto known = affected_.find(join); known != affected_.end()) return known->second;
  Affected affected;
  if (join->IsDependentJoin()) {
    AddSubquery(*join, join->inputs[1], {}, affected);
  } else {
    AddKeys(join->inputs[1], Equalities(*join), join->join_type == MARK, affected);
  }
  return affected_[join] = std::move(affected);
}

// An outer row sees a part of its subquery only through the conditions above that part.
void Delta::AddSubquery(const Relation& join, const RelationPtr& part, Scalars conditions,
                        Affected& affected) {
  if (part->outer.empty()) {
    return AddKeys(part, Equalities(conditions, *join.input(), *part), false, affected);
  }
  if (part->kind == Kind::kFilter)
    std::ranges::copy(part->operands, std::back_inserter(conditions));
  for (size_t i = 0; i < part->inputs.size(); ++i) {
    AddSubquery(join, part->inputs[i], part->LetsFiltersPass(i) ? conditions : Scalars(), affected);
  }
}

void Delta::AddKeys(const RelationPtr& right, std::vector<JoinTerm> terms, bool nulls_match_all,
                    Affected& affected) {
  if (affected.is_everything || !HasChanged(*right)) return;
  // For IN, a NULL on either side stands for any value, and one column is enough to tell.
  if (nulls_match_all && !terms.empty()) {
    terms.resize(terms[0].left->GetReturnType().IsNested() ? 0 : 1);
  }
  Definitions keys;
  for (JoinTerm& term : terms) {
    keys.push_back({Column::New(term.right->GetReturnType()), term.right});
    term.right = Ref(keys.back().column);
  }
  if (keys.empty()) keys = {Definition::Of(Truth(true))};
  Columns columns = ColumnsOf(keys);
  RelationPtr found = queries_.Collect(
      Summarize(Signed(right, Column::New(dd::LogicalType::BOOLEAN)), keys), columns);
  if (!found) return;
  affected.is_everything = terms.empty();
  if (nulls_match_all && !terms.empty()) {
    affected.is_everything = queries_.HasNull(found, columns[0]);
    dd::DataChunk null;
    null.Initialize(queries_.context(), TypesOf(columns));
    null.data[0].Append(dd::Value(columns[0].type));
    null.SetChildCardinality(1);
    found->collection->Append(null);
    terms[0].comparison = dd::ExpressionType::COMPARE_NOT_DISTINCT_FROM;
  }
  affected.keys.emplace_back(std::move(found), std::move(terms));
}

Estimate Estimate::Of(const Relation& relation) {
  if (const Source* source = relation.source.get()) {
    auto rows = static_cast<double>(source->after->RowCount());
    return {rows, static_cast<double>(source->touched.size()), rows};
  }
  if (relation.inputs.empty()) return {};
  Estimate whole = Of(*relation.input());
  for (size_t i = 1; i < relation.inputs.size(); ++i) {
    Estimate other = Of(*relation.inputs[i]);
    whole.scanned += other.scanned;
    if (relation.kind == Kind::kUnion) {
      whole.rows += other.rows;
      whole.touched += other.touched;
      continue;
    }
    // A row on the right of any other join touches all that share its key.
    Estimate keys{IsSymmetric(relation) ? other.rows : std::min(whole.rows, other.rows),
                  other.touched};
    double share = whole.touched_share() + keys.touched_share();
    if (relation.KeepsRightColumns()) whole.rows = std::max(whole.rows, other.rows);
    whole.touched = share * whole.rows;
  }
  return whole;
}

}  // namespace upwell::sql::incremental
