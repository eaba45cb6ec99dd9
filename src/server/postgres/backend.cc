#include "server/postgres/backend.h"

#include "upwell/sqlstate.h"

namespace upwell::server::postgres {
namespace {

using Kind = PostgresStatement::Kind;

constexpr size_t kMaxStatements = 10'000;
constexpr size_t kMaxPortals = 1000;
constexpr size_t kMaxBytesSetAside = 64 << 20;

// The unnamed one is replaced, and any other must be closed first.
template <typename Map>
void Add(Map& map, const std::string& name, typename Map::mapped_type item, const std::string& what,
         size_t limit, std::string_view duplicate_sqlstate) {
  if (!name.empty() && map.contains(name)) {
    throw InvalidStatementError("The " + what + " " + QuoteIdentifier(name) + " already exists.",
                                duplicate_sqlstate);
  }
  if (!name.empty() && map.size() - map.count("") >= limit) {
    throw LimitError("A session may hold " + std::to_string(limit) + " " + what + "s at most.");
  }
  map[name] = std::move(item);
}

template <typename Map>
auto Find(const Map& map, const std::string& name, const std::string& what,
          std::string_view sqlstate) {
  if (auto found = map.find(name); found != map.end()) return found->second;
  throw InvalidStatementError("The " + what + " " + QuoteIdentifier(name) + " does not exist.",
                              sqlstate);
}

}  // namespace

Backend::Backend(Database& database, Connection connection, request::Startup startup)
    : database_(database), connection_(std::move(connection)), startup_(std::move(startup)) {}

std::optional<std::string> Backend::Configure() {
  std::optional<std::string> notice;
  workspace_.clear();
  // Clients must name some database, and these are their usual guesses.
  const std::string& name = startup_.database;
  if (!name.empty() && name != "home") {
    const char* find =
        "FROM duckdb_databases() WHERE NOT internal AND lower(database_name) = lower(?)";
    if (!connection_.Execute(find, {name}).AllRows().empty()) {
      connection_.Execute("USE " + QuoteIdentifier(name));
      workspace_ = name;
    } else if (name != startup_.user && name != "upwell" && name != "postgres") {
      notice = "You have no workspace named " + QuoteIdentifier(name) + ", so this is home.";
    }
  }
  for (const auto& [setting, value] : startup_.settings) {
    std::string sql = "SET " + QuoteIdentifier(setting) + " = " + QuoteText(value);
    Portal portal{std::make_shared<Prepared>(request::Parse{.sql = sql})};
    Start(portal);
  }
  settings_.KeepAsInitial();
  ReadTimeZone();
  return notice;
}

// The search path holds the workspace too, so emptying it would move the session to home.
void Backend::KeepWorkspace() {
  if (workspace_.empty()) return;
  std::vector<Row> path = connection_.Execute("SELECT current_setting('search_path')").AllRows();
  if (!path.at(0).at(0).as<std::string>().empty()) return;
  connection_.Execute("USE " + QuoteIdentifier(workspace_));
}

void Backend::ReadTimeZone() {
  Result zone = connection_.Execute("SELECT current_setting('TimeZone')");
  settings_.NoteTimeZone(zone.AllRows().at(0).at(0).as<std::string>());
}

void Backend::AddStatement(const std::string& name, PreparedPtr prepared) {
  Add(statements_, name, std::move(prepared), "prepared statement", kMaxStatements,
      sqlstate::kDuplicateStatement);
}

void Backend::AddPortal(const std::string& name, PortalPtr portal) {
  Add(portals_, name, std::move(portal), "portal", kMaxPortals, sqlstate::kDuplicateCursor);
}

PreparedPtr Backend::FindStatement(const std::string& name) const {
  return Find(statements_, name, "prepared statement", sqlstate::kUndefinedStatement);
}

PortalPtr Backend::FindPortal(const std::string& name) const {
  return Find(portals_, name, "portal", sqlstate::kUndefinedCursor);
}

void Backend::Close(const request::Close& target) {
  target.is_portal ? portals_.erase(target.name) : statements_.erase(target.name);
}

Connection& Backend::FreeConnection() {
  size_t room = kMaxBytesSetAside;
  for (const auto& [name, portal] : portals_) {
    if (portal->rows) room -= std::min(room, portal->rows->bytes_set_aside());
  }
  for (const auto& [name, portal] : portals_) {
    if (portal->rows) portal->rows->SetAside(room);
  }
  return connection_;
}

std::string Backend::SqlOf(const PostgresStatement& statement) const {
  if (statement.kind != Kind::kShow || !statement.sql.empty()) return statement.sql;
  return "SELECT " + QuoteText(settings_.Get(statement.name)) + " AS " +
         QuoteIdentifier(FindPostgresSetting(statement.name)->name);
}

Fields Backend::Describe(Prepared& prepared) {
  const PostgresStatement& statement = prepared.statement();
  StatementInfo info;
  if (statement.kind == Kind::kSql || statement.kind == Kind::kShow ||
      statement.kind == Kind::kDeclare) {
    info = FreeConnection().Describe(SqlOf(statement), prepared.DeclaredTypes());
  }
  prepared.InferTypes(info.parameter_types);
  if (statement.kind == Kind::kFetch) return RowsOfCursor(statement.name)->fields();
  return statement.kind == Kind::kDeclare ? Fields() : FieldsOf(info.columns);
}

void Backend::Run(Portal& portal, const std::string& sql) {
  Result result = FreeConnection().Execute(sql, portal.parameters);
  portal.command = result.command();
  portal.rows_changed = result.rows_changed();
  portal.rows = std::make_shared<Rows>(std::move(result), settings_.is_in_utc());
}

void Backend::Declare(const Portal& declaration) {
  const PostgresStatement& statement = declaration.prepared->statement();
  if (!statement.is_held && !is_in_batch_ && !connection_.InTransaction()) {
    throw InvalidStatementError("A cursor needs a transaction, or WITH HOLD.",
                                sqlstate::kNoTransaction);
  }
  auto query = std::make_shared<Prepared>(PostgresStatement{.sql = statement.sql});
  auto cursor = std::make_shared<Portal>(Portal{query, declaration.parameters});
  cursor->is_held = statement.is_held;
  Start(*cursor);
  AddPortal(statement.name, cursor);
}

std::shared_ptr<Rows> Backend::RowsOfCursor(const std::string& name) {
  PortalPtr cursor = FindPortal(name);
  if (cursor->prepared->statement().kind == Kind::kSql) Start(*cursor);
  if (!cursor->rows)
    throw InvalidStatementError("That portal is not a query.", sqlstate::kWrongObjectState);
  return cursor->rows;
}

void Backend::Discard() {
  if (is_in_batch_ || connection_.InTransaction()) {
    throw InvalidStatementError("DISCARD ALL cannot run inside a transaction.",
                                sqlstate::kActiveTransaction);
  }
  Connection fresh = database_.Connect({.user = startup_.user, .postgres = true});
  // The name may be someone else's by now.
  if (!connection_.CurrentUser()) throw PermissionDeniedError("This user has been dropped.");
  portals_.clear();
  statements_.clear();
  connection_ = std::move(fresh);
  settings_ = Settings();
  Configure();
}

void Backend::Start(Portal& portal) {
  const PostgresStatement& statement = portal.prepared->statement();
  bool core_decides = !portal.has_started &&
                      (statement.kind == Kind::kSql || statement.kind == Kind::kEndTransaction);
  if (!core_decides && connection_.transaction_state() == TransactionState::kFailed) {
    RefuseInFailedTransaction();
  }
  if (std::exchange(portal.has_started, true)) return;
  switch (statement.kind) {
    case Kind::kEndTransaction:
      ClosePortals();
      settings_.EndTransaction();
      [[fallthrough]];
    case Kind::kSql:
      return Run(portal, statement.sql);
    case Kind::kSetInSql:
      Run(portal, statement.sql);
      KeepWorkspace();
      return ReadTimeZone();
    case Kind::kShow:
      Run(portal, SqlOf(statement));
      portal.command = "SHOW";
      return;
    case Kind::kSet:
      portal.command = statement.is_reset ? "RESET" : "SET";
      if (statement.name.empty()) return settings_.ResetAll();
      return settings_.Set(statement.name, statement.value, statement.is_local);
    case Kind::kDeallocate:
      portal.command = statement.name.empty() ? "DEALLOCATE ALL" : "DEALLOCATE";
      if (statement.name.empty()) return statements_.clear();
      // It may be one that SQL's PREPARE made.
      if (statements_.erase(statement.name) == 0) {
        Run(portal, "DEALLOCATE " + QuoteIdentifier(statement.name));
      }
      return;
    case Kind::kDiscard:
      portal.command = "DISCARD ALL";
      return Discard();
    case Kind::kDeclare:
      portal.command = "DECLARE CURSOR";
      return Declare(portal);
    case Kind::kFetch:
      portal.command = "FETCH";
      portal.rows = RowsOfCursor(statement.name);
      portal.rows_allowed = statement.row_count;
      return;
    case Kind::kMove: {
      portal.command = "MOVE";
      std::shared_ptr<Rows> rows = RowsOfCursor(statement.name);
      int64_t& moved = portal.rows_changed.emplace(0);
      while (moved < statement.row_count && rows->SkipNext()) ++moved;
      return;
    }
    case Kind::kClose:
      portal.command = "CLOSE CURSOR";
      if (statement.name.empty()) return portals_.clear();
      FindPortal(statement.name);
      return Close({true, statement.name});
  }
}

void Backend::ClosePortals() {
  std::erase_if(portals_, [](const auto& entry) { return !entry.second->is_held; });
}

void Backend::BeginBatch() {
  if (!std::exchange(is_in_batch_, true)) connection_.BeginBatch();
}

void Backend::EndBatch() {
  if (!connection_.InTransaction()) {
    ClosePortals();
    settings_.EndTransaction();
  }
  if (!is_in_batch_) return;
  FreeConnection().EndBatch();
  is_in_batch_ = false;
}

void Backend::Fail() { connection_.FailTransaction(); }

}  // namespace upwell::server::postgres
