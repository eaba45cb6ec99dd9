#include "server/http/relations.h"

#include <utility>
#include <vector>

#include "server/http/message.h"

namespace upwell::server::http {
namespace {

constexpr const char* kWithNames = R"(
  WITH parts(workspace, collection, name, row_count, plain_definition) AS (
    SELECT database_name, schema_name, table_name, estimated_size, NULL FROM duckdb_tables()
    WHERE NOT temporary
    UNION ALL
    SELECT database_name, schema_name, view_name, NULL, sql FROM duckdb_views()
    WHERE NOT internal AND NOT temporary),
  names AS (SELECT concat_ws('.', workspace, collection, name) AS table_name, * FROM parts)
)";

}  // namespace

Json Query(Connection& connection, const std::string& sql, const Parameters& parameters) {
  Result result = connection.Execute(sql, parameters);
  Json rows = Json::array();
  for (const Row& row : result.AllRows()) {
    Json object;
    for (size_t i = 0; i < row.size(); ++i) object[result.columns()[i].name] = ToJson(row[i]);
    rows.push_back(std::move(object));
  }
  return rows;
}

Json ListRelations(Connection& connection) {
  return Query(connection, std::string(kWithNames) + R"(
    SELECT table_name, workspace, collection, names.name, names.row_count,
           CASE WHEN plain_definition IS NOT NULL THEN 'view'
                WHEN v.version IS NOT NULL THEN 'materialized view' ELSE 'table' END AS kind,
           coalesce(t.version, v.version) AS version, coalesce(t.role, v.role) AS role,
           coalesce(v.definition, plain_definition) AS definition
    FROM names LEFT JOIN upwell.tables t USING (table_name)
               LEFT JOIN upwell.materialized_views v USING (table_name)
    ORDER BY table_name)");
}

Relation FindRelation(Connection& connection, const std::string& name) {
  const std::string query = "SELECT workspace, collection, name FROM names WHERE table_name = ?";
  const std::vector<Row> found = connection.Execute(kWithNames + query, {name}).AllRows();
  if (found.empty()) throw Refusal(404, "You can read no table or view named " + name + ".");
  if (found.size() > 1) throw Refusal(409, "More than one table or view is named " + name + ".");
  Relation relation;
  relation.parts.values = found[0];
  for (const Value& part : found[0]) {
    if (!relation.sql_name.empty()) relation.sql_name += '.';
    relation.sql_name += QuoteIdentifier(part.as<std::string>());
  }
  return relation;
}

}  // namespace upwell::server::http
