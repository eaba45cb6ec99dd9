#include "sql/authority/functions.h"

#include <duckdb/catalog/catalog_entry/scalar_function_catalog_entry.hpp>
#include <duckdb/catalog/catalog_entry/table_function_catalog_entry.hpp>
#include <duckdb/planner/expression/bound_operator_expression.hpp>

#include "sql/authority/statements.h"
#include "sql/errors.h"
#include "sql/plan/walk.h"
#include "sql/scan/functions.h"

namespace upwell::sql {
namespace {

using Names = std::set<std::string, std::less<>>;

// These read their arguments, the session, or tables that they check themselves.
const Names kSafeTableFunctions = {"changes",
                                   "duckdb_keywords",
                                   "duckdb_prepared_statements",
                                   "duckdb_variables",
                                   "generate_series",
                                   "icu_calendar_names",
                                   "json_each",
                                   "json_tree",
                                   "pg_timezone_names",
                                   "pragma_collations",
                                   "pragma_version",
                                   "range",
                                   "repeat",
                                   "repeat_row",
                                   "summary",
                                   "test_all_types",
                                   "unnest",
                                   kArrowScanName,
                                   "upwell_system"};
// Workspaces list only what the user may see, but attached databases list everything.
const Names kListings = {"duckdb_columns",   "duckdb_constraints", "duckdb_databases",
                         "duckdb_functions", "duckdb_indexes",     "duckdb_schemas",
                         "duckdb_sequences", "duckdb_tables",      "duckdb_types",
                         "duckdb_views"};
// These look a table up by name, in any database.
const Names kDescriptions = {"pragma_show", "pragma_table_info"};

// Of the scalar functions that are built in, only these reach beyond their arguments and the
// session.
const Names kUnsafeScalarFunctions = {"currval", "getenv", "index_key", "json_serialize_plan",
                                      "nextval", "setval", "write_log"};
const Names kBuiltInExtensions = {"",     "autocomplete", "core_functions", "icu",
                                  "json", "parquet",      "upwell"};

dd::SchemaCatalogEntry& BuiltIns(dd::DatabaseInstance& database) {
  return dd::Catalog::GetSystemCatalog(database).GetSchema(
      dd::CatalogTransaction::GetSystemTransaction(database), dd::Identifier(DEFAULT_SCHEMA));
}

void RequireAdminFor(dd::ClientContext& context, const dd::Identifier& function) {
  ForDuckDb([&] { Client::Of(context).access().RequireAdmin("call " + Text(function) + "()"); });
}

ExpressionPtr IsVisibleDatabase(Client& client, ExpressionPtr name) {
  auto test = dd::make_uniq<dd::BoundOperatorExpression>(dd::ExpressionType::COMPARE_IN,
                                                         dd::LogicalType::BOOLEAN);
  test->GetChildrenMutable().push_back(std::move(name));
  std::vector<std::string> visible = {SYSTEM_CATALOG, TEMP_CATALOG};
  for (const ObjectPtr& workspace :
       client.access().Visible(client.transaction().objects().OfKind(ObjectKind::kWorkspace))) {
    visible.push_back(workspace->name.workspace);
  }
  for (const std::string& database : visible)
    test->GetChildrenMutable().push_back(
        dd::make_uniq<dd::BoundConstantExpression>(dd::Value(database)));
  return test;
}

dd::unique_ptr<dd::LogicalOperator> FilterListing(Client& client, dd::TableFunctionBindInput& input,
                                                  dd::TableIndex index,
                                                  dd::vector<dd::Identifier>& names) {
  Types types;
  auto data = input.table_function.bind(client.context(), input, types, names);
  auto rows =
      dd::make_uniq<dd::LogicalGet>(index, input.table_function, std::move(data), types, names);
  ExpressionPtr database;
  for (dd::column_t column = 0; column < names.size(); ++column) {
    dd::ProjectionIndex position = rows->AddColumnId(column);
    if (names[column] == "database_name") database = ColumnRef(types[column], {index, position});
  }
  auto filter = dd::make_uniq<dd::LogicalFilter>(IsVisibleDatabase(client, std::move(database)));
  filter->AddChild(std::move(rows));
  return filter;
}

// Null lets the function bind as it would have.
dd::unique_ptr<dd::LogicalOperator> GuardTableFunction(dd::ClientContext& context,
                                                       dd::TableFunctionBindInput& input,
                                                       dd::TableIndex index,
                                                       dd::vector<dd::Identifier>& names) {
  Client& client = Client::Of(context);
  if (client.access().is_admin()) return nullptr;
  const dd::Identifier& name = input.table_function.GetName();
  if (kListings.contains(Text(name))) return FilterListing(client, input, index, names);
  if (!kDescriptions.contains(Text(name)) || HasAttachedDatabases(context))
    RequireAdminFor(context, name);
  return nullptr;
}

ExpressionPtr GuardScalarFunction(dd::FunctionBindExpressionInput& input) {
  RequireAdminFor(input.context, input.bound_function.GetName());
  return nullptr;
}

}  // namespace

void GuardFunctions(dd::DatabaseInstance& database) {
  dd::SchemaCatalogEntry& built_ins = BuiltIns(database);
  // A function that has its guard is left alone, since other sessions may be binding it.
  built_ins.Scan(dd::CatalogType::TABLE_FUNCTION_ENTRY, [](dd::CatalogEntry& entry) {
    auto* function = dynamic_cast<dd::TableFunctionCatalogEntry*>(&entry);
    if (function == nullptr || kSafeTableFunctions.contains(Text(entry.name))) return;
    auto is_guarded = [](const auto& overload) { return overload->bind_operator != nullptr; };
    if (std::ranges::all_of(function->functions.functions, is_guarded)) return;
    function->functions.ApplyToFunctions([](dd::TableFunction& overload) {
      if (overload.bind_operator == nullptr) overload.bind_operator = GuardTableFunction;
    });
  });
  built_ins.Scan(dd::CatalogType::SCALAR_FUNCTION_ENTRY, [](dd::CatalogEntry& entry) {
    auto* function = dynamic_cast<dd::ScalarFunctionCatalogEntry*>(&entry);
    if (function == nullptr || (kBuiltInExtensions.contains(Text(entry.extension_name)) &&
                                !kUnsafeScalarFunctions.contains(Text(entry.name)))) {
      return;
    }
    auto is_guarded = [](const auto& overload) { return overload->HasBindExpressionCallback(); };
    if (std::ranges::all_of(function->functions.functions, is_guarded)) return;
    function->functions.ApplyToFunctions([](dd::ScalarFunction& overload) {
      if (!overload.HasBindExpressionCallback())
        overload.SetBindExpressionCallback(GuardScalarFunction);
    });
  });
}

void RegisterCurrentUser(dd::DatabaseInstance& database) {
  auto give_name = [](dd::DataChunk& input, dd::ExpressionState& state, dd::Vector& result) {
    result.Reference(dd::Value(Client::Of(state.GetContext()).access().name()),
                     dd::count_t(input.size()));
  };
  // DuckDB makes its own macros of these names on first use, so these take their place.
  for (const char* name : {"current_role", "current_user", "session_user"}) {
    dd::ScalarFunction function(dd::Identifier(name), Types{}, dd::LogicalType::VARCHAR, give_name);
    function.SetStability(dd::FunctionStability::CONSISTENT_WITHIN_QUERY);
    dd::ExtensionLoader(database, "upwell").RegisterFunction(function);
  }
}

}  // namespace upwell::sql
