#include "sql/describe.h"

#include <duckdb/planner/planner.hpp>

#include "sql/authority/statements.h"
#include "sql/engine.h"
#include "sql/errors.h"
#include "sql/parse/adapt.h"
#include "sql/parse/command.h"
#include "sql/statements/statements.h"

namespace upwell::sql {
namespace {

struct Plan {
  bool is_whole = false;  // Whether the parameters' types let binding finish.
  Types parameters;
  std::vector<Column> columns;
};

dd::Identifier ParameterName(size_t index) { return dd::Identifier(std::to_string(index + 1)); }

Plan MakePlan(Client& client, const dd::SQLStatement& statement, size_t parameter_count,
              BoundParameters values) {
  Plan plan;
  client.WithCatalog([&] {
    dd::Planner planner(client.context());
    planner.parameter_data = std::move(values);
    planner.CreatePlan(statement.Copy());
    plan.is_whole = planner.properties.bound_all_parameters;
    for (size_t i = 0; i < parameter_count; ++i) {
      auto found = planner.value_map.find(ParameterName(i));
      plan.parameters.push_back(found == planner.value_map.end() ? dd::LogicalType()
                                                                 : found->second->return_type);
    }
    if (planner.properties.return_type != dd::StatementReturnType::QUERY_RESULT) return;
    for (size_t i = 0; i < planner.names.size(); ++i)
      plan.columns.push_back({Text(planner.names[i]), planner.types[i].ToString()});
  });
  return plan;
}

// Stand-ins for the values to come. NULL is the second choice, since the binder folds a call on it
// and may lose the type. A parameter of no known type will come as text.
BoundParameters StandIns(const Types& types, bool are_null) {
  BoundParameters values;
  for (size_t i = 0; i < types.size(); ++i) {
    dd::LogicalType type = types[i].IsComplete() ? types[i] : dd::LogicalType::VARCHAR;
    dd::Value value(type);
    if (!are_null && type.IsNumeric()) value = dd::Value::Numeric(type, 1);
    if (!are_null && type == dd::LogicalType::VARCHAR) value = dd::Value("1");
    values.emplace(ParameterName(i), dd::BoundParameterData(value));
  }
  return values;
}

// Nothing if the statement does not bind so. A real fault shows again in the last attempt.
template <typename... Arguments>
std::optional<Plan> TryPlan(Arguments&&... arguments) {
  try {
    return MakePlan(std::forward<Arguments>(arguments)...);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInvalidStatement && error.kind() != ErrorKind::kData) throw;
    return std::nullopt;
  }
}

void DescribePlanned(Client& client, dd::SQLStatement& statement, StatementInfo& info) {
  Types types(info.parameter_types.size());
  bool is_any_given = false;
  for (size_t i = 0; i < types.size(); ++i) {
    if (info.parameter_types[i].empty()) continue;
    is_any_given = true;
    client.WithCatalog([&] {
      types[i] = dd::TransformStringToLogicalType(info.parameter_types[i], client.context());
    });
  }
  // Left unjudged, a parameter that is assigned takes its column's type.
  bool judges = std::exchange(client.statement().judges_assignments, false);
  std::optional<Plan> plan = TryPlan(client, statement, types.size(), BoundParameters());
  client.statement().judges_assignments = judges;
  for (size_t i = 0; plan && i < types.size(); ++i) {
    if (!info.parameter_types[i].empty() || !plan->parameters[i].IsComplete()) continue;
    types[i] = plan->parameters[i];
    info.parameter_types[i] = types[i].ToString();
  }
  if (!plan || !plan->is_whole || is_any_given)
    plan = TryPlan(client, statement, types.size(), StandIns(types, false));
  if (!plan) plan = MakePlan(client, statement, types.size(), StandIns(types, true));
  info.columns = plan->columns;
}

}  // namespace

StatementInfo DescribeStatement(Session& session, const std::string& sql,
                                const std::vector<std::string>& parameter_types) {
  Parameters none;
  Tokens tokens(sql, none);
  session.RequireUsable(tokens);
  StatementInfo info{CommandOf(tokens), parameter_types};
  info.parameter_types.resize(std::max(parameter_types.size(), tokens.CountParameters()));
  if (std::optional<std::vector<Column>> columns = DescribeOwnStatement(session, tokens)) {
    info.columns = std::move(*columns);
    return info;
  }
  Client& client = session.client();
  tokens.Rewind();
  dd::unique_ptr<dd::SQLStatement> statement = session.Parse(sql, tokens, info.command);
  info.parameter_types.resize(
      std::max(info.parameter_types.size(), statement->named_param_map.size()));
  if (statement->type == dd::StatementType::PRAGMA_STATEMENT) {
    dd::StatementSignature expanded = client.context().BindStatement(std::move(statement));
    if (expanded.properties.return_type != dd::StatementReturnType::QUERY_RESULT) return info;
    for (size_t i = 0; i < expanded.names.size(); ++i)
      info.columns.push_back({Text(expanded.names[i]), expanded.types[i].ToString()});
  } else if (statement->type == dd::StatementType::MULTI_STATEMENT) {
    Refuse(
        "The columns of this PIVOT depend on the data, so it cannot be prepared. List its values "
        "with IN.");
  } else {
    AdaptStatement(client, *statement);
    DescribePlanned(client, *statement, info);
  }
  return info;
}

}  // namespace upwell::sql
