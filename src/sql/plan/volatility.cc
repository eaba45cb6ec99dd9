#include "sql/plan/volatility.h"

#include <algorithm>
#include <duckdb/catalog/catalog_entry/scalar_function_catalog_entry.hpp>

#include "sql/plan/walk.h"

namespace upwell::sql {
namespace {

bool IsVolatile(const auto& function) {
  // DuckDB marks error() only to keep it from being folded.
  return function.GetStability() != dd::FunctionStability::CONSISTENT &&
         function.GetName() != "error";
}

}  // namespace

void MarkVolatileBuiltIns(dd::DatabaseInstance& database) {
  dd::ExtensionLoader(database, "upwell")
      .GetFunction(dd::Identifier("age"))
      .functions.ApplyToFunctions([](dd::ScalarFunction& overload) {
        if (overload.GetSignature().GetParameterCount() == 1) overload.SetVolatile();
      });
}

bool IsVolatileFunction(dd::CatalogEntry& entry) {
  const auto* function = dynamic_cast<dd::ScalarFunctionCatalogEntry*>(&entry);
  return function != nullptr &&
         std::ranges::all_of(function->functions.functions,
                             [](const auto& overload) { return IsVolatile(*overload); });
}

std::string VolatileCallIn(const dd::Expression& expression) {
  std::string found;
  ForEachCall(expression, [&](const dd::BoundFunctionExpression& call) {
    if (IsVolatile(call.Function())) found = Text(call.Function().GetName());
  });
  return found;
}

}  // namespace upwell::sql
