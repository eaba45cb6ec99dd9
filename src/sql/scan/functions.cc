#include "sql/scan/functions.h"

#include <duckdb/parser/expression/constant_expression.hpp>

#include "base/text.h"
#include "sql/authority/statements.h"
#include "sql/errors.h"

namespace upwell::sql {
namespace {

// Called for a name that no table has.
dd::unique_ptr<dd::TableRef> FindOtherSource(dd::ClientContext& context,
                                             dd::ReplacementScanInput& input,
                                             dd::optional_ptr<dd::ReplacementScanData> /*data*/) {
  std::string name = Lower(input.table_name);
  auto& sources = Client::Of(context).arrow_sources();
  auto reference = dd::make_uniq<dd::TableFunctionRef>();
  dd::vector<dd::unique_ptr<dd::ParsedExpression>> arguments;
  const char* function = kArrowScanName;
  if (SameName(input.schema_name, kSystemSchema) && IsSystemView(name)) {
    function = "upwell_system";
    arguments.push_back(dd::ConstantExpression::String(name));
  } else if (input.schema_name.empty() && sources.contains(name)) {
    reference->bind_info = MakeArrowScanInfo(sources[name]);
  } else {
    ForDuckDb([&] { AuthorizeUnknownName(Client::Of(context), input.name); });
    return nullptr;
  }
  reference->function =
      dd::make_uniq<dd::FunctionExpression>(dd::Identifier(function), std::move(arguments));
  reference->alias = dd::Identifier(input.table_name);
  return reference;
}

}  // namespace

void RegisterTableFunctions(dd::DatabaseInstance& database) {
  dd::ExtensionLoader loader(database, "upwell");
  loader.RegisterFunction(SystemViewFunction());
  loader.RegisterFunction(ArrowScanFunction());
  loader.RegisterFunction(ChangesFunction());
  dd::DBConfig::GetConfig(database).replacement_scans.emplace_back(FindOtherSource);
}

}  // namespace upwell::sql
