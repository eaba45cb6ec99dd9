#include "sql/derive/python_function.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <duckdb/catalog/catalog_entry/scalar_function_catalog_entry.hpp>
#include <duckdb/parser/parsed_data/create_scalar_function_info.hpp>

#include "sql/convert/column_builder.h"
#include "sql/convert/column_view.h"
#include "sql/engine.h"
#include "sql/errors.h"
#include "sql/parse/tokens.h"
#include "sql/plan/walk.h"

namespace upwell::sql {
namespace {

struct StoredFunction : dd::ScalarFunctionInfo {
  std::shared_ptr<const FunctionSpec> spec;
};

std::shared_ptr<const FunctionSpec> SpecOf(const dd::BoundFunctionExpression& call) {
  if (!call.Function().HasExtraFunctionInfo()) return nullptr;
  auto* stored = dynamic_cast<StoredFunction*>(&call.Function().GetExtraFunctionInfo());
  return stored == nullptr ? nullptr : stored->spec;
}

bool IsCalledIn(const std::string& sql, const std::string& name) {
  std::vector<Token> tokens = Tokenize(sql);
  return std::ranges::adjacent_find(tokens, [&](const Token& word, const Token& next) {
           return next.text == "(" &&
                  (SameName(word.text, name) || SameName(word.text, Quote(name, '"')));
         }) != tokens.end();
}

bool IsBuiltIn(dd::ClientContext& context, const std::string& name) {
  dd::SchemaCatalogEntry& built_in =
      dd::Catalog::GetSystemCatalog(context).GetSchema(context, dd::Identifier(DEFAULT_SCHEMA));
  return built_in.GetEntry(dd::CatalogTransaction::GetSystemCatalogTransaction(context),
                           dd::CatalogType::SCALAR_FUNCTION_ENTRY, dd::Identifier(name)) != nullptr;
}

// Code that came with the database runs only for a user who knowingly calls it: not through a view
// or a macro, and not in place of a built-in function.
void RequireConsent(Client& client, const FunctionSpec& function) {
  // The planner tries to fold a call on constants, and leaves it be if that fails.
  if (client.statement().only_explains) Refuse("EXPLAIN does not call ", function.name, ".");
  dd::ClientContext& context = client.context();
  if (client.statement().is_stored_sql ||
      IsTrusted(client.engine().store(), function.fingerprint) ||
      (IsCalledIn(context.GetCurrentQuery(), function.name) &&
       !IsBuiltIn(context, function.name))) {
    return;
  }
  throw PermissionDeniedError(
      Concat("This statement would run the stored Python function ", function.name,
             ", by way of a view, a macro or a built-in function's name. Register it in this "
             "process, or open the database with functions.run_stored."));
}

// What one thread of a query keeps for one call.
struct CallState : dd::FunctionLocalState {
  // Made for the first rows, since a call that no row reaches needs no consent.
  std::optional<PythonCall> call;
};

dd::unique_ptr<dd::FunctionLocalState> MakeCallState(dd::ExpressionState& /*state*/,
                                                     const dd::BoundFunctionExpression& /*call*/,
                                                     dd::FunctionData* /*data*/) {
  return dd::make_uniq<CallState>();
}

const PythonCall& PrepareCall(Client& client, dd::ExpressionState& state) {
  std::optional<PythonCall>& call =
      dd::ExecuteFunctionState::GetFunctionState(state)->Cast<CallState>().call;
  if (call) return *call;
  const auto& expression = state.expr.Cast<dd::BoundFunctionExpression>();
  RequireConsent(client, *SpecOf(expression));
  return call.emplace(client.context(), expression);
}

void RunInQuery(dd::DataChunk& input, dd::ExpressionState& state, dd::Vector& result) {
  ForDuckDb([&] {
    Client& client = Client::Of(state.GetContext());
    const PythonCall& call = PrepareCall(client, state);
    BatchBuilder arguments(input.GetTypes());
    arguments.Append(input);
    CellResults results = call.Run(arguments.Finish(), input.size(), {}, client.monitor());
    if (!results.failures.empty()) {
      throw DataError(
          Concat("Function ", call.function().name, " failed: ", results.failures.begin()->second));
    }
    ForEachChunk({results.values}, results.values->length(), {result.GetType()},
                 [&](dd::DataChunk& chunk, int64_t /*first*/) {
                   dd::VectorOperations::Copy(chunk.data[0], result, chunk.size(), 0, 0);
                 });
  });
}

}  // namespace

PythonCall::PythonCall(dd::ClientContext& context, const dd::BoundFunctionExpression& call)
    : engine_(Client::Of(context).engine()),
      function_(SpecOf(call)),
      result_(context, call.GetReturnType()) {
  for (const ExpressionPtr& argument : call.GetChildren()) {
    arguments_.emplace_back(context, argument->GetReturnType());
  }
}

const FunctionSpec* PythonCall::CalledBy(const dd::Expression& expression) {
  if (expression.GetExpressionClass() != dd::ExpressionClass::BOUND_FUNCTION) return nullptr;
  return SpecOf(expression.Cast<dd::BoundFunctionExpression>()).get();
}

bool PythonCall::IsIn(const dd::Expression& expression) {
  bool is_in = false;
  ForEachCall(expression, [&](const dd::Expression& call) { is_in |= CalledBy(call) != nullptr; });
  return is_in;
}

CellResults PythonCall::Run(const Batch& arguments, uint32_t rows,
                            std::optional<Duration> row_timeout, Monitor& monitor) const {
  arrow::FieldVector fields;
  Batch columns;
  for (size_t i = 0; i < arguments.size(); ++i) {
    fields.push_back(arrow::field(std::to_string(i), arguments_[i].arrow_type()));
    columns.push_back(arguments_[i].Export(arguments[i]));
  }
  WorkerResults answers = engine_.workers().Call(
      {*function_, result_.arrow_type(),
       arrow::RecordBatch::Make(arrow::schema(fields), rows, columns), row_timeout, monitor});
  CellResults results = result_.Import(answers.parts);
  results.failures.merge(answers.failures);
  return results;
}

std::unique_ptr<dd::CatalogEntry> MakeFunctionEntry(Client& client,
                                                    dd::SchemaCatalogEntry& collection,
                                                    const Object& function) {
  auto stored = dd::make_shared_ptr<StoredFunction>();
  stored->spec = std::make_shared<const FunctionSpec>(FunctionDefinition::Of(function).spec);
  auto type_of = [&](const std::string& sql_type) {
    return sql_type.empty() ? dd::LogicalType(dd::LogicalType::ANY)
                            : client.engine().TypeOf(client.context(), sql_type);
  };
  Types parameters;
  std::ranges::transform(stored->spec->parameter_types, std::back_inserter(parameters), type_of);
  dd::Identifier name(function.name.name);
  dd::ScalarFunctionSet overloads(name);
  for (int64_t left_out = 0; left_out <= stored->spec->optional_parameters; ++left_out) {
    dd::ScalarFunction scalar(name, Types(parameters.begin(), parameters.end() - left_out),
                              type_of(stored->spec->return_type), RunInQuery);
    scalar.SetInitStateCallback(MakeCallState);
    scalar.SetFallible();
    scalar.SetNullHandling(dd::FunctionNullHandling::SPECIAL_HANDLING);
    scalar.SetExtraFunctionInfo(dd::shared_ptr<dd::ScalarFunctionInfo>(stored));
    overloads.AddFunction(scalar);
  }
  dd::CreateScalarFunctionInfo info(overloads);
  info.internal = false;
  return std::make_unique<dd::ScalarFunctionCatalogEntry>(collection.catalog, collection, info);
}

}  // namespace upwell::sql
