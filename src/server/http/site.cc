#include "server/http/site.h"

#include <utility>

#include "server/http/actions.h"
#include "server/http/assets.h"
#include "server/http/guard.h"
#include "server/http/metrics.h"
#include "server/http/reports.h"
#include "server/json.h"
#include "server/log.h"
#include "upwell/error.h"

namespace upwell::server::http {
namespace {

constexpr const char* kNoSuchPage = "There is no such page.";

Response ResponseTo(const Error& error) {
  switch (error.kind()) {
    case ErrorKind::kPermissionDenied:
      return ErrorResponse(403, error.what());
    case ErrorKind::kConflict:
      return ErrorResponse(409, error.what());
    case ErrorKind::kInterrupted:
      return ErrorResponse(503, "The query did not end within --http-timeout-seconds.");
    case ErrorKind::kStorage:
    case ErrorKind::kCommitUnknown:
      Log(Level::kError, "http_request_failed", {{"sqlstate", std::string(error.sqlstate())}});
      return ErrorResponse(500, error.what());
    default:
      return ErrorResponse(400, error.what());
  }
}

Connection WithTimeLimit(Connection connection, const Request& request) {
  connection.SetProgressHandler([&](const Progress&) { return !request.is_overdue(); });
  return connection;
}

Response Health(Database& database) {
  try {
    database.HasUsers();  // The cheapest call that needs the catalog.
  } catch (const Error&) {
    throw Refusal(503, "The catalog cannot be read.");
  }
  return {.content_type = "text/plain", .body = "ok\n"};
}

// The console's are flat, and deep nesting would cost stack.
Json ParseArguments(const std::string& body) {
  return Json::parse(body, [](int depth, Json::parse_event_t, const Json&) {
    if (depth > 1) throw Refusal(400, "The request's JSON is nested.");
    return true;
  });
}

}  // namespace

Site::Site(Database& database, const Config& config, const SSL_CTX* tls,
           std::function<int64_t()> count_sql_connections)
    : database_(database),
      config_(config),
      tls_(tls),
      count_sql_connections_(std::move(count_sql_connections)),
      logins_(database, config) {}

Response Site::Answer(const Request& request) {
  try {
    return Route(request);
  } catch (const Refusal& refusal) {
    if (refusal.status() == 403 || refusal.status() == 421) {
      Log(Level::kWarning, "http_request_refused",
          {{"status", int64_t{refusal.status()}}, {"address", request.peer}});
    }
    Response response = ErrorResponse(refusal.status(), refusal.what());
    // Elsewhere this would make a browser put its own prompt over the console's.
    if (refusal.status() == 401 && request.path == "/metrics") {
      response.headers["WWW-Authenticate"] = R"(Basic realm="Upwell", charset="UTF-8")";
    }
    return response;
  } catch (const Error& error) {
    return ResponseTo(error);
  } catch (const Json::exception&) {
    return ErrorResponse(400, "The request's body is not the JSON object that this path takes.");
  }
}

Response Site::Route(const Request& request) {
  if (request.path == "/healthz") return Health(database_);
  CheckHost(request, config_, tls_);
  if (request.method == "POST" || request.path.starts_with("/api/")) CheckOrigin(request, config_);
  return request.method == "POST" ? Post(request) : Get(request);
}

Response Site::Get(const Request& request) {
  if (std::optional<Response> asset = FindAsset(request.path)) return *std::move(asset);
  if (request.path == "/metrics") {
    Connection connection = WithTimeLimit(logins_.ConnectByPassword(request), request);
    return {.content_type = "text/plain; version=0.0.4; charset=utf-8",
            .body = Metrics(connection, count_sql_connections_())};
  }
  const Report report = FindReport(request.path);
  if (!report) throw Refusal(404, kNoSuchPage);
  Connection connection = WithTimeLimit(logins_.ConnectByCookie(request), request);
  connection.Execute("BEGIN");  // One snapshot for all its queries.
  return {.body = ToText(report(connection, request))};
}

Response Site::Post(const Request& request) {
  const Json arguments = ParseArguments(request.body);
  if (request.path == "/api/login") {
    return {.headers = {{"Set-Cookie",
                         logins_.LogIn(request, arguments.at("user"), arguments.at("password"))}}};
  }
  if (request.path == "/api/logout") return {.headers = {{"Set-Cookie", logins_.LogOut(request)}}};
  const Action action = FindAction(request.path);
  if (!action) throw Refusal(404, kNoSuchPage);
  Connection connection = WithTimeLimit(logins_.ConnectByCookie(request), request);
  const std::string statement = action(connection, arguments);
  connection.Execute(statement).AllRows();
  // The console composed it, from names and switches alone.
  Log(Level::kInfo, "console_action",
      {{"user", connection.CurrentUser().value_or(User()).name}, {"statement", statement}});
  return {};
}

}  // namespace upwell::server::http
