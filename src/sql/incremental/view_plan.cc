#include "sql/incremental/view_plan.h"

#include <algorithm>
#include <duckdb/optimizer/aggregate_function_rewriter.hpp>
#include <duckdb/optimizer/optimizer.hpp>
#include <duckdb/planner/subquery/recursive_dependent_join_planner.hpp>
#include <utility>

#include "sql/catalog/entry_cache.h"
#include "sql/convert/types.h"
#include "sql/derive/view_binding.h"
#include "sql/errors.h"
#include "sql/incremental/staging.h"
#include "sql/plan/cell_states.h"
#include "sql/plan/rules.h"
#include "sql/plan/walk.h"
#include "storage/checksum.h"

namespace upwell::sql::incremental {
namespace {

// Raise it when the same query would come to store anything else. Each view then refreshes in full
// once, as it does after DuckDB has changed.
constexpr const char* kLayoutVersion = "1 " UPWELL_DUCKDB_VERSION;

}  // namespace

ViewPlan::ViewPlan(Engine& engine, Transaction& transaction, const Object& view, Monitor& monitor)
    : transaction_(transaction),
      view_(view),
      queries_(BorrowForView(engine, transaction, monitor, view)) {
  auto definition = ViewDefinition::Of(view);
  dd::shared_ptr<dd::Binder> binder = dd::Binder::CreateBinder(queries_.context());
  dd::BoundStatement bound = binder->Bind(*queries_.client().Parse(definition));
  MatchColumns(bound);
  bound_ = std::move(bound.plan);
  try {
    if (!definition.volatility.empty()) throw Unmaintainable(definition.volatility);
    Divide(*binder, definition.id);
  } catch (const Unmaintainable& construct) {
    obstacle_ = construct.what();
    steps_.clear();
  }
}

void ViewPlan::MatchColumns(dd::BoundStatement& bound) {
  dd::QueryResult::DeduplicateColumns(bound.names);
  visible_ = *transaction_.Table(view_.id)->schema;
  visible_.bookkeeping.clear();
  for (Field& field : visible_.fields) {
    auto name = std::ranges::find(bound.names, dd::Identifier(field.name));
    if (name == bound.names.end())
      Refuse("The query no longer gives the column \"", field.name, "\".");
    positions_.push_back(name - bound.names.begin());
    FieldId id = field.id;
    field = MakeField(queries_.context(), field.name, bound.types[positions_.back()]);
    field.id = id;
  }
}

void ViewPlan::Divide(dd::Binder& binder, uint64_t seed) {
  PlanSubqueries(binder, bound_);
  ResolveCellStates(*bound_, /*writes=*/false);
  dd::RecursiveDependentJoinPlanner::Plan(binder, bound_);
  bool is_correlated = false;
  ForEachOperator(*bound_, [&](const dd::LogicalOperator& op) {
    is_correlated |= op.type == dd::LogicalOperatorType::LOGICAL_DEPENDENT_JOIN;
  });
  if (!is_correlated) {
    // The plain query would have some averages computed from sums, with another last bit.
    dd::Optimizer optimizer(binder, queries_.context());
    dd::AggregateFunctionRewriter(optimizer).Optimize(bound_);
  }
  query_ = FromPlan(queries_.context(), *bound_);
  Columns outputs;
  for (dd::idx_t position : positions_) outputs.push_back(query_.outputs[position]);

  std::string layout = kLayoutVersion;
  auto stages = DivideIntoStages(queries_.context(), query_.rows, outputs, seed);
  for (size_t i = 0; i < stages.size(); ++i) {
    bool is_view = i + 1 == stages.size();
    ObjectId table = is_view ? view_.id : ViewState(view_, i).id;
    SchemaPtr schema = SchemaOf(*stages[i], table, is_view);
    layout += stages[i]->Describe();
    for (const Field* field : schema->All()) layout += field->sql_type;
    steps_.push_back({std::move(stages[i]), table, std::move(schema)});
  }
  layout_ = Checksum({reinterpret_cast<const uint8_t*>(layout.data()), layout.size()}) | 1U;
}

SchemaPtr ViewPlan::SchemaOf(const Stage& stage, ObjectId table, bool is_view) {
  Schema schema =
      is_view ? visible_ : Schema{.next_field = transaction_.Table(table)->schema->next_field};
  for (size_t i = schema.fields.size(); i < stage.columns().size(); ++i) {
    const Column& column = stage.columns()[i];
    try {
      Field field = MakeField(queries_.context(), "", column.type);
      field.name = column == stage.SortKey() ? kSortKeyName : Concat("__upwell_", i);
      field.id = std::exchange(schema.next_field, Next(schema.next_field));
      (i < stage.visible_count() ? schema.fields : schema.bookkeeping).push_back(std::move(field));
    } catch (const InvalidStatementError&) {
      throw Unmaintainable("values of type " + column.type.ToString() +
                           " on the way to its result");
    }
  }
  return std::make_shared<const Schema>(std::move(schema));
}

void ViewPlan::Expose(const Step& step) {
  Source& source = *step.stage->source();
  source.after = transaction_.Table(step.table);
  TableEntry::Shape shape{transaction_.objects().Find(step.table), source.after->schema,
                          view_.name};
  for (const Field* field : shape.schema->All()) shape.columns.push_back({field->id, field->name});
  dd::SchemaCatalogEntry& collection = dd::Catalog::GetSchema(
      queries_.context(), dd::Identifier(kDefaultWorkspace), dd::Identifier(kDefaultCollection));
  source.entry =
      &queries_.client().entries().ForShape(collection, std::move(shape)).Cast<TableEntry>();
}

}  // namespace upwell::sql::incremental
