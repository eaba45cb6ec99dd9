#include "sql/postgres/commands.h"

#include "base/text.h"
#include "upwell/error.h"
#include "upwell/sqlstate.h"

namespace upwell::sql::postgres {
namespace {

using Kind = PostgresStatement::Kind;
using MaybeStatement = std::optional<PostgresStatement>;

[[noreturn]] void RefuseFeature(const std::string& message) {
  throw InvalidStatementError(message, sqlstate::kFeatureNotSupported);
}

bool AcceptAny(Tokens& tokens, Tokens::Words alternatives) {
  for (std::string_view word : alternatives) {
    if (tokens.Accept({word})) return true;
  }
  return false;
}

// Statements and portals are known by exact names, and SQL folds those that it does not quote.
std::string ExactName(Tokens& tokens) {
  Tokens before = tokens;
  std::string name = tokens.Identifier();
  return before.Peek({name}) ? Lower(name) : name;
}

PostgresStatement NameOrAll(Kind kind, Tokens& tokens) {
  PostgresStatement statement{.kind = kind};
  if (!tokens.Accept({"ALL"})) statement.name = ExactName(tokens);
  tokens.ExpectEnd();
  return statement;
}

// Returns whether they say READ ONLY.
bool ReadTransactionModes(Tokens& tokens) {
  bool is_read_only = false;
  while (!tokens.AtEnd()) {
    if (tokens.Accept({"ISOLATION", "LEVEL"})) {
      if (tokens.Peek({"SERIALIZABLE"})) {
        RefuseFeature("Upwell isolates by snapshot, which is REPEATABLE READ, not SERIALIZABLE.");
      }
      if (!tokens.Accept({"READ", "COMMITTED"}) && !tokens.Accept({"READ", "UNCOMMITTED"})) {
        tokens.Expect({"REPEATABLE", "READ"});
      }
    } else if (tokens.Accept({"READ", "ONLY"})) {
      is_read_only = true;
    } else if (!tokens.Accept({"READ", "WRITE"}) && !tokens.Accept({"NOT", "DEFERRABLE"}) &&
               !AcceptAny(tokens, {"DEFERRABLE", ","})) {
      tokens.Fail("a transaction mode");
    }
  }
  return is_read_only;
}

PostgresStatement Begin(Tokens& tokens) {
  AcceptAny(tokens, {"TRANSACTION", "WORK"});
  return {.sql = ReadTransactionModes(tokens) ? "BEGIN TRANSACTION READ ONLY" : "BEGIN"};
}

MaybeStatement End(Tokens& tokens, const char* sql) {
  AcceptAny(tokens, {"TRANSACTION", "WORK"});
  tokens.Accept({"AND", "NO", "CHAIN"});
  if (!tokens.AtEnd()) return std::nullopt;
  return PostgresStatement{.kind = Kind::kEndTransaction, .sql = sql};
}

std::optional<std::vector<std::string>> ReadValues(Tokens& tokens) {
  if (!tokens.Accept({"TO"})) tokens.Expect({"="});
  std::vector<std::string> values;
  do {
    std::optional<std::string> value = tokens.Literal();
    if (!value) return std::nullopt;
    values.push_back(*value);
  } while (tokens.Accept({","}));
  tokens.ExpectEnd();
  return values;
}

PostgresStatement SetSearchPath(Tokens& tokens) {
  std::optional<std::vector<std::string>> path = ReadValues(tokens);
  if (!path) return {.kind = Kind::kSetInSql, .sql = "RESET search_path"};
  std::erase_if(*path, [](const auto& name) { return name == "$user" || name == "pg_catalog"; });
  return {.kind = Kind::kSetInSql, .sql = "SET search_path = " + Quote(Join(*path, ","), '\'')};
}

MaybeStatement Set(Tokens& tokens) {
  if (tokens.Accept({"TRANSACTION"}) ||
      tokens.Accept({"SESSION", "CHARACTERISTICS", "AS", "TRANSACTION"})) {
    if (ReadTransactionModes(tokens)) RefuseFeature("To forbid writes, use BEGIN READ ONLY.");
    return PostgresStatement{.kind = Kind::kSet, .name = "transaction_isolation"};
  }
  bool is_local = tokens.Accept({"LOCAL"});
  tokens.Accept({"SESSION"});
  if (tokens.Accept({"NAMES"})) {
    return PostgresStatement{
        .kind = Kind::kSet, .name = "client_encoding", .value = tokens.Literal()};
  }
  std::string name = tokens.Identifier();
  if (!is_local && SameName(name, "search_path")) return SetSearchPath(tokens);
  if (FindPostgresSetting(name) == nullptr) {
    tokens.Rewind();
    return PostgresStatement{.kind = Kind::kSetInSql, .sql = tokens.TextUntil()};
  }
  PostgresStatement statement{.kind = Kind::kSet, .name = name, .is_local = is_local};
  if (auto values = ReadValues(tokens)) statement.value = Join(*values);
  return statement;
}

PostgresStatement Reset(Tokens& tokens) {
  if (tokens.Accept({"ALL"})) return {.kind = Kind::kSet, .is_reset = true};
  if (tokens.Accept({"TIME", "ZONE"})) return {.kind = Kind::kSetInSql, .sql = "RESET TimeZone"};
  std::string name = tokens.TextUntil();
  if (FindPostgresSetting(name) != nullptr)
    return {.kind = Kind::kSet, .name = name, .is_reset = true};
  return {.kind = Kind::kSetInSql, .sql = "RESET " + name};
}

// Any other name is a table's, or belongs to one of Upwell's own statements.
MaybeStatement Show(Tokens& tokens) {
  std::string name = tokens.Accept({"TRANSACTION", "ISOLATION", "LEVEL"}) ? "transaction_isolation"
                     : tokens.Accept({"TIME", "ZONE"})                    ? "TimeZone"
                                                                          : tokens.TextUntil();
  if (FindPostgresSetting(name) != nullptr) {
    return PostgresStatement{.kind = Kind::kShow, .name = name};
  }
  for (const char* setting : {"TimeZone", "search_path"}) {
    if (!SameName(name, setting)) continue;
    return PostgresStatement{
        .kind = Kind::kShow,
        .sql = Concat("SELECT current_setting('", setting, "') AS \"", setting, "\"")};
  }
  return std::nullopt;
}

PostgresStatement Declare(Tokens& tokens) {
  PostgresStatement statement{.kind = Kind::kDeclare, .name = ExactName(tokens)};
  AcceptAny(tokens, {"ASENSITIVE", "INSENSITIVE"});
  tokens.Accept({"NO", "SCROLL"});
  if (tokens.StartsWithAny({"SCROLL", "BINARY"})) {
    RefuseFeature("SCROLL and BINARY cursors are not supported.");
  }
  tokens.Expect({"CURSOR"});
  statement.is_held = !tokens.Accept({"WITHOUT", "HOLD"}) && tokens.Accept({"WITH", "HOLD"});
  tokens.Expect({"FOR"});
  statement.sql = tokens.TextUntil();
  return statement;
}

PostgresStatement Fetch(Kind kind, Tokens& tokens) {
  if (tokens.StartsWithAny({"PRIOR", "FIRST", "LAST", "ABSOLUTE", "RELATIVE", "BACKWARD", "-"})) {
    RefuseFeature("A cursor only moves forward.");
  }
  AcceptAny(tokens, {"NEXT", "FORWARD"});
  bool has_count = !tokens.EndsAfter(1) && !tokens.StartsWithAny({"FROM", "IN"});
  int64_t count = !has_count ? 1 : tokens.Accept({"ALL"}) ? INT64_MAX : tokens.Integer();
  if (count <= 0) RefuseFeature("A cursor only moves forward.");
  AcceptAny(tokens, {"FROM", "IN"});
  PostgresStatement statement{.kind = kind, .name = ExactName(tokens), .row_count = count};
  tokens.ExpectEnd();
  return statement;
}

}  // namespace

std::optional<PostgresStatement> ReadCommand(Tokens& tokens) {
  if (AcceptAny(tokens, {"BEGIN", "START"})) return Begin(tokens);
  if (AcceptAny(tokens, {"COMMIT", "END"})) return End(tokens, "COMMIT");
  if (AcceptAny(tokens, {"ROLLBACK", "ABORT"})) return End(tokens, "ROLLBACK");
  if (tokens.Accept({"SET"})) return Set(tokens);
  if (tokens.Accept({"RESET"})) return Reset(tokens);
  if (tokens.Accept({"SHOW"})) return Show(tokens);
  if (tokens.Accept({"DEALLOCATE", "PREPARE"}) || tokens.Accept({"DEALLOCATE"})) {
    return NameOrAll(Kind::kDeallocate, tokens);
  }
  if (tokens.Accept({"DISCARD", "ALL"})) return PostgresStatement{.kind = Kind::kDiscard};
  if (tokens.Accept({"DECLARE"})) return Declare(tokens);
  if (tokens.Accept({"FETCH"})) return Fetch(Kind::kFetch, tokens);
  if (tokens.Accept({"MOVE"})) return Fetch(Kind::kMove, tokens);
  if (tokens.Accept({"CLOSE"})) return NameOrAll(Kind::kClose, tokens);
  // DuckDB would take these for the server's own standard input and output.
  if (tokens.Peek({"COPY"}) && (tokens.HasOutsideBrackets({"FROM", "STDIN"}) ||
                                tokens.HasOutsideBrackets({"TO", "STDOUT"}))) {
    RefuseFeature("COPY FROM STDIN and TO STDOUT are not supported. Use INSERT and SELECT.");
  }
  return std::nullopt;
}

}  // namespace upwell::sql::postgres
