#include "sql/scan/point_read.h"

#include <algorithm>
#include <duckdb/parser/expression/comparison_expression.hpp>
#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/planner/planner.hpp>
#include <utility>

#include "sql/parse/names.h"
#include "sql/scan/morsels.h"
#include "storage/lookup_costs.h"

namespace upwell::sql {
namespace {

using Class = dd::ExpressionClass;
using Op = dd::LogicalOperatorType;

constexpr size_t kMaxRows = 64;

// A guess from the statement's text, which spares the others being bound twice.
bool LooksLikePointRead(Client& client, const dd::SQLStatement& statement) {
  const auto* select =
      dynamic_cast<const dd::SelectNode*>(statement.Cast<dd::SelectStatement>().node.get());
  if (select == nullptr || !select->modifiers.empty() || !select->where_clause ||
      select->where_clause->GetExpressionType() != dd::ExpressionType::COMPARE_EQUAL)
    return false;
  const auto* table = dynamic_cast<const dd::BaseTableRef*>(select->from_table.get());
  const auto& condition = select->where_clause->Cast<dd::ComparisonExpression>();
  Class value = condition.Right().GetExpressionClass();
  if (table == nullptr || condition.Left().GetExpressionClass() != Class::COLUMN_REF ||
      (value != Class::CONSTANT && value != Class::PARAMETER) ||
      !std::ranges::all_of(select->select_list, [](const auto& item) {
        return item->GetExpressionClass() == Class::STAR ||
               item->GetExpressionClass() == Class::COLUMN_REF;
      }))
    return false;
  NameParts name = PartsOf(table->GetQualifiedName());
  ObjectPtr object = name.size() <= 3 ? FindRelation(client, name) : nullptr;
  if (!object || !object->HasRows()) return false;
  SnapshotPtr rows = client.transaction().Table(object->id);
  const Field* key =
      rows->schema->Find(Text(condition.Left().Cast<dd::ColumnRefExpression>().GetColumnName()));
  return key != nullptr && !key->computation &&
         std::ranges::all_of(rows->fragments, [&](const FragmentPtr& fragment) {
           const StoredColumn* stored = fragment->base->Find(key->id);
           return fragment->rows() < kMinIndexedRows || (stored != nullptr && stored->is_ascending);
         });
}

// The column of the scan that the expression is, if it is no more than that.
std::optional<dd::column_t> ColumnOf(const dd::Expression& expression, const dd::LogicalGet& get) {
  const auto* reference = dynamic_cast<const dd::BoundColumnRefExpression*>(&expression);
  if (reference == nullptr) return std::nullopt;
  return get.GetColumnIds()[reference->Binding().column_index].GetPrimaryIndex();
}

struct Answer {
  Types types;
  dd::vector<dd::Identifier> names;
  std::deque<dd::unique_ptr<dd::DataChunk>> chunks;
};

std::optional<Answer> Read(dd::ClientContext& context, const ScanPlan& plan, Answer answer) {
  ScanWork work = PlanMorsels(context, plan, plan.outputs);
  if (work.threads > 1) return std::nullopt;
  SpanReader reader(context, plan);
  size_t rows = 0;
  for (const Morsel& morsel : work.morsels) {
    reader.Open(morsel);
    rows += reader.row_count();
    if (rows > kMaxRows) return std::nullopt;
    while (!reader.IsDone()) {
      dd::DataChunk& chunk = *answer.chunks.emplace_back(dd::make_uniq<dd::DataChunk>());
      chunk.Initialize(dd::Allocator::DefaultAllocator(), answer.types,
                       reader.IsSparse() ? reader.row_count() : STANDARD_VECTOR_SIZE);
      reader.Next(chunk);
    }
  }
  return answer;
}

std::optional<Answer> BindAndRead(dd::ClientContext& context, const dd::SQLStatement& statement,
                                  BoundParameters parameters) {
  dd::Planner planner(context);
  planner.parameter_data = std::move(parameters);
  planner.CreatePlan(statement.Copy());
  if (!planner.plan || planner.plan->type != Op::LOGICAL_PROJECTION) return std::nullopt;
  const dd::LogicalOperator& filter = *planner.plan->children[0];
  if (filter.type != Op::LOGICAL_FILTER || filter.children[0]->type != Op::LOGICAL_GET)
    return std::nullopt;
  const auto& get = filter.children[0]->Cast<dd::LogicalGet>();
  const TableScan* scan = TableScan::Of(get);
  if (scan == nullptr || filter.expressions.size() != 1 ||
      filter.expressions[0]->GetExpressionType() != dd::ExpressionType::COMPARE_EQUAL)
    return std::nullopt;

  const auto& condition = filter.expressions[0]->Cast<dd::BoundFunctionExpression>();
  std::optional<dd::column_t> key = ColumnOf(dd::BoundComparisonExpression::Left(condition), get);
  const dd::Expression& sought = dd::BoundComparisonExpression::Right(condition);
  dd::Value value;
  if (!key || !sought.GetReturnType().IsIntegral() || !sought.IsFoldable() ||
      !dd::ExpressionExecutor::TryEvaluateScalar(context, sought, value) || value.IsNull())
    return std::nullopt;
  auto equals =
      dd::ExpressionFilter::CreateComparisonFilter(dd::ExpressionType::COMPARE_EQUAL, value);
  ScanPlan plan{*scan, {}, {{*key, value.type(), equals.get()}}};
  for (size_t i = 0; i < planner.types.size(); ++i) {
    std::optional<dd::column_t> column = ColumnOf(*planner.plan->expressions[i], get);
    if (!column) return std::nullopt;
    plan.outputs.push_back(*column);
  }
  return Read(context, plan, {planner.types, planner.names});
}

}  // namespace

CursorPtr TryPointRead(const std::shared_ptr<Client>& client, const dd::SQLStatement& statement,
                       const Parameters& parameters) {
  if (statement.type != dd::StatementType::SELECT_STATEMENT ||
      statement.named_param_map.size() != parameters.values.size())
    return nullptr;
  std::optional<Answer> answer;
  try {
    if (!LooksLikePointRead(*client, statement)) return nullptr;
    BoundParameters values = BindParameters(client->context(), parameters);
    client->WithCatalog(
        [&] { answer = BindAndRead(client->context(), statement, std::move(values)); });
  } catch (const InvalidStatementError&) {
    return nullptr;  // The usual way says where in the statement the fault is.
  }
  return answer ? std::make_shared<Cursor>(client, answer->types, answer->names,
                                           std::move(answer->chunks))
                : nullptr;
}

}  // namespace upwell::sql
