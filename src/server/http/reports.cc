#include "server/http/reports.h"

#include <map>
#include <utility>

#include "server/http/relations.h"
#include "upwell/clock.h"

namespace upwell::server::http {
namespace {

// Those under way, the newest, the newest that went wrong, and each output's last to end.
constexpr const char* kJobs = R"(
  FROM upwell.jobs
  QUALIFY finished_at IS NULL
       OR row_number() OVER (ORDER BY job_id DESC) <= 100
       OR row_number() OVER (PARTITION BY state = 'succeeded' AND rows_failed = 0
                             ORDER BY job_id DESC) <= 50
       OR row_number() OVER (PARTITION BY table_name, column_name, kind
                             ORDER BY finished_at DESC NULLS LAST, job_id DESC) = 1
  ORDER BY job_id DESC)";

Json Overview(Connection& connection, const Request& /*request*/) {
  const User user = connection.CurrentUser().value_or(User());
  const Json setting = Query(connection, R"(
    SELECT value::BOOLEAN AS is_on FROM upwell.settings WHERE name = 'column_refresh.enabled')");
  return {{"user", user.name},
          {"is_admin", user.is_admin},
          {"column_refresh_enabled", setting.at(0).at("is_on")},
          {"relations", ListRelations(connection)},
          {"outputs", Query(connection, "FROM upwell.freshness")},
          {"dependencies", Query(connection, "FROM upwell.dependencies")},
          {"jobs", Query(connection, kJobs)},
          {"now", ToJson(Timestamp{Clock::System()->Now().time_since_epoch().count()})}};
}

Json Details(Connection& connection, const Request& request) {
  const std::string name = request.parameter("table");
  const Relation relation = FindRelation(connection, name);
  return {
      {"columns", Query(connection, R"(
            SELECT column_name, data_type, comment FROM duckdb_columns()
            WHERE database_name = ? AND schema_name = ? AND table_name = ?
            ORDER BY column_index)",
                        relation.parts)},
      {"versions",
       Query(connection, "FROM upwell.versions WHERE table_name = ? ORDER BY version DESC LIMIT 50",
             {name})},
      {"errors", Query(connection, R"(
            SELECT column_name, row_id, left(message, 1000) AS message FROM upwell.errors
            WHERE table_name = ?
            QUALIFY row_number() OVER (PARTITION BY column_name ORDER BY row_id) <= 5
            ORDER BY column_name, row_id)",
                       {name})}};
}

// As text, since JavaScript would round large numbers. A computed cell comes with its state.
Json FirstRows(Connection& connection, const Request& request) {
  const std::string name = request.parameter("table");
  const Relation relation = FindRelation(connection, name);
  std::string states;
  Json computed = Json::array();
  for (const Json& output : Query(connection, R"(
         SELECT column_name FROM upwell.freshness
         WHERE table_name = ? AND column_name IS NOT NULL)",
                                  {name})) {
    const std::string column = output.at("column_name");
    states += ", cell_state(" + QuoteIdentifier(column) + ")";
    computed.push_back(column);
  }
  Result result = connection.Execute(
      "SELECT left(COLUMNS(*)::VARCHAR, 200) || if(length(COLUMNS(*)::VARCHAR) > 200, '…', '') "
      "FROM (SELECT *" +
      states + " FROM " + relation.sql_name + " LIMIT 50)");
  Json rows = Json::array();
  for (const Row& row : result.AllRows()) {
    Json& cells = rows.emplace_back(Json::array());
    for (const Value& cell : row) cells.push_back(ToJson(cell));
  }
  return {{"computed", std::move(computed)}, {"rows", std::move(rows)}};
}

}  // namespace

Report FindReport(std::string_view path) {
  static const std::map<std::string_view, Report> kReports = {
      {"/api/overview", Overview}, {"/api/details", Details}, {"/api/rows", FirstRows}};
  const auto found = kReports.find(path);
  return found == kReports.end() ? nullptr : found->second;
}

}  // namespace upwell::server::http
