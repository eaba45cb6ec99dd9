#include "server/http/actions.h"

#include <map>

#include "server/http/message.h"
#include "server/http/relations.h"

namespace upwell::server::http {
namespace {

std::string TableOf(Connection& connection, const Json& arguments) {
  return FindRelation(connection, arguments.at("table")).sql_name;
}

bool IsForView(const Json& arguments) { return arguments.at("column").is_null(); }

std::string ColumnOf(const Json& arguments) {
  return QuoteIdentifier(arguments.at("column").get<std::string>());
}

std::string Flag(const Json& value) { return value.get<bool>() ? "true" : "false"; }

std::string Refresh(Connection& connection, const Json& arguments) {
  const std::string table = TableOf(connection, arguments);
  if (IsForView(arguments)) return "REFRESH MATERIALIZED VIEW " + table + " WITH (wait = false)";
  return "REFRESH COLUMN " + ColumnOf(arguments) + " ON " + table +
         " WITH (wait = false, retry_failed = " + Flag(arguments.at("retry_failed")) + ")";
}

std::string Cancel(Connection& /*connection*/, const Json& arguments) {
  const Json& job = arguments.at("job");
  if (!job.is_number_unsigned()) throw Refusal(400, "A job's id is a whole number.");
  return "CANCEL JOB " + std::to_string(job.get<uint64_t>());
}

std::string SwitchAutoRefresh(Connection& connection, const Json& arguments) {
  const std::string table = TableOf(connection, arguments);
  const std::string change = " SET auto_refresh_enabled = " + Flag(arguments.at("enabled"));
  if (IsForView(arguments)) return "ALTER MATERIALIZED VIEW " + table + change;
  return "ALTER TABLE " + table + " ALTER COLUMN " + ColumnOf(arguments) + change;
}

std::string SwitchColumnRefresh(Connection& /*connection*/, const Json& arguments) {
  return "ALTER SYSTEM SET column_refresh.enabled = " + Flag(arguments.at("enabled"));
}

}  // namespace

Action FindAction(std::string_view path) {
  static const std::map<std::string_view, Action> kActions = {
      {"/api/refresh", Refresh},
      {"/api/cancel", Cancel},
      {"/api/auto-refresh", SwitchAutoRefresh},
      {"/api/column-refresh", SwitchColumnRefresh}};
  const auto found = kActions.find(path);
  return found == kActions.end() ? nullptr : found->second;
}

}  // namespace upwell::server::http
