#include "upwell/postgres.h"

#include <algorithm>
#include <charconv>

#include "base/text.h"
#include "sql/postgres/catalog_query.h"
#include "sql/postgres/commands.h"
#include "upwell/connection.h"
#include "upwell/error.h"
#include "upwell/sqlstate.h"

namespace upwell {
namespace {

using sql::Token;
using TokenSpan = std::span<const Token>;

// The protocol counts them in 16 bits.
constexpr size_t kMaxParameters = 65535;

bool StartsWithAny(TokenSpan tokens, sql::Tokens::Words words) {
  return !tokens.empty() && std::ranges::any_of(words, [&](std::string_view word) {
    return SameName(tokens.front().text, word);
  });
}

bool IsQuery(TokenSpan tokens) {
  return StartsWithAny(tokens, {"SELECT", "WITH", "FROM", "VALUES", "TABLE", "("});
}

// The n of a leading $n, or zero.
size_t ParameterNumber(TokenSpan tokens) {
  if (tokens.size() < 2 || tokens[0].text != "$" || tokens[1].kind != Token::Kind::kNumber) {
    return 0;
  }
  size_t number = 0;
  std::from_chars(tokens[1].text.begin(), tokens[1].text.end(), number);
  if (number == 0 || number > kMaxParameters) {
    throw InvalidStatementError(Concat("Parameters go from $1 to $", kMaxParameters, "."),
                                sqlstate::kUndefinedParameter);
  }
  return number;
}

// As in '\x00ff'::bytea, where DuckDB would read only the first two digits as hex.
bool IsHexLiteral(TokenSpan tokens) {
  return tokens.size() >= 3 && tokens[0].text.starts_with("'\\x") && tokens[1].text == "::" &&
         SameName(tokens[2].text, "bytea") && tokens[0].text.find('\\', 2) == std::string::npos;
}

// Counts the parameters and casts them, and respells the literals that DuckDB would misread.
void AdaptValues(PostgresStatement& statement, TokenSpan tokens,
                 const std::vector<std::string>& parameter_types) {
  // Upwell's own statements take bare parameters only.
  bool takes_casts =
      IsQuery(tokens) || StartsWithAny(tokens, {"INSERT", "UPDATE", "DELETE", "MERGE", "EXPLAIN"});
  std::string adapted;
  const char* copied = statement.sql.data();
  auto replace = [&](TokenSpan old, const std::string& text) {
    adapted.append(copied, old.front().text.begin()).append(text);
    copied = old.back().text.end();
  };
  for (size_t i = 0; i < tokens.size(); ++i) {
    TokenSpan rest = tokens.subspan(i);
    if (rest[0].text == "?") ++statement.parameter_count;
    if (IsHexLiteral(rest)) {
      replace(rest.first(1), Concat("from_hex('", rest[0].text.substr(3), ")"));
    }
    size_t number = ParameterNumber(rest);
    if (number == 0) continue;
    statement.parameter_count = std::max(statement.parameter_count, number);
    if (i >= 2 && tokens[i - 1].text == "(" &&
        StartsWithAny(tokens.subspan(i - 2), {"ANY", "ALL"})) {
      statement.array_parameters.insert(number - 1);
    }
    if (takes_casts && number <= parameter_types.size() && !parameter_types[number - 1].empty()) {
      replace(rest.first(2), Concat("$", number, "::", parameter_types[number - 1]));
    }
  }
  if (!adapted.empty()) {
    statement.sql = adapted + statement.sql.substr(copied - statement.sql.data());
  }
}

PostgresStatement Translate(const std::string& text,
                            const std::vector<std::string>& parameter_types) {
  Parameters none;
  sql::Tokens reader(text, none);
  PostgresStatement statement =
      sql::postgres::ReadCommand(reader).value_or(PostgresStatement{.sql = text});
  if (statement.kind == PostgresStatement::Kind::kShow) return statement;
  std::vector<Token> tokens = sql::Tokenize(statement.sql);
  if (statement.kind == PostgresStatement::Kind::kDeclare && !IsQuery(tokens)) {
    throw InvalidStatementError("A cursor needs a query.", sqlstate::kSyntax);
  }
  if (IsQuery(tokens) && sql::postgres::ReadsCatalog(tokens)) {
    statement.sql = sql::postgres::RewriteCatalogQuery(tokens);
    tokens = sql::Tokenize(statement.sql);
  }
  // The parameters of an SQL PREPARE are given later, by EXECUTE.
  if (!StartsWithAny(tokens, {"PREPARE"})) AdaptValues(statement, tokens, parameter_types);
  return statement;
}

}  // namespace

std::vector<PostgresStatement> TranslatePostgres(std::string_view script,
                                                 const std::vector<std::string>& parameter_types) {
  std::vector<PostgresStatement> statements;
  for (const Script::Statement& statement : SplitScript(script).statements) {
    statements.push_back(Translate(statement.text, parameter_types));
  }
  return statements;
}

}  // namespace upwell
