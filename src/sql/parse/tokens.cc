#include "sql/parse/tokens.h"

#include <algorithm>
#include <charconv>
#include <duckdb/parser/expression/constant_expression.hpp>
#include <duckdb/parser/query_error_context.hpp>

#include "base/limits.h"
#include "sql/errors.h"

namespace upwell::sql {
namespace {

using Kind = Token::Kind;

constexpr std::string_view kSpace = " \t\n\r\f\v";

std::string Unquote(std::string_view quoted) {
  std::string text;
  for (size_t i = 1; i + 1 < quoted.size(); i += quoted[i] == quoted[0] ? 2 : 1) text += quoted[i];
  return text;
}

std::optional<std::string> SpellParameter(const Value& value) {
  if (const auto* text = std::get_if<std::string>(&value.variant())) return *text;
  if (const auto* number = std::get_if<int64_t>(&value.variant())) return std::to_string(*number);
  if (const auto* number = std::get_if<double>(&value.variant()))
    return dd::Value(*number).ToString();
  if (const auto* flag = std::get_if<bool>(&value.variant())) return *flag ? "true" : "false";
  if (!value.is_null()) Refuse("This parameter must be a number, a boolean, text or NULL.");
  return std::nullopt;
}

// DuckDB would take far longer to refuse these, or to run them.
void RequireModestShape(const std::vector<Token>& tokens) {
  constexpr uint64_t kMaxBracketDepth = 1000;
  constexpr uint64_t kMaxSetOperations = 10'000;
  uint64_t depth = 0;
  uint64_t deepest = 0;
  uint64_t set_operations = 0;
  for (const auto& [kind, text] : tokens) {
    if (text == "(" || text == "[" || text == "{") deepest = std::max(deepest, ++depth);
    if (depth > 0 && (text == ")" || text == "]" || text == "}")) --depth;
    if (kind == Kind::kWord &&
        (SameName(text, "UNION") || SameName(text, "EXCEPT") || SameName(text, "INTERSECT")))
      ++set_operations;
  }
  RequireWithin(kMaxBracketDepth, deepest, "the nesting of brackets");
  RequireWithin(kMaxSetOperations, set_operations, "a statement's set operations");
}

// The n of a `$n` that starts at `index`, which is then moved to its last token. Otherwise zero.
size_t ReadParameterNumber(const std::vector<Token>& tokens, size_t& index) {
  if (index >= tokens.size() || !tokens[index].text.starts_with('$')) return 0;
  bool is_split = tokens[index].text == "$" && index + 1 < tokens.size();
  std::string_view digits = is_split ? tokens[index + 1].text : tokens[index].text.substr(1);
  uint16_t number = 0;
  auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc() || end != digits.data() + digits.size() || number == 0) return 0;
  if (is_split) ++index;
  return number;
}

bool IsAnyOf(const Token& token, Tokens::Words words) {
  return std::ranges::any_of(words,
                             [&](std::string_view word) { return SameName(token.text, word); });
}

bool StartsPassword(const Token& word, const Token& next) {
  return (SameName(word.text, "PASSWORD") &&
          (next.kind == Kind::kText || next.text.starts_with('\''))) ||
         (IsAnyOf(word, {"CREATE", "ALTER"}) && IsAnyOf(next, {"USER", "ROLE"}));
}

bool StartsSecret(const Token& word, const Token& next) {
  return StartsPassword(word, next) ||
         (SameName(word.text, "SECRET") && next.kind == Kind::kText) ||
         (IsAnyOf(word, {"CREATE", "REPLACE", "PERSISTENT", "TEMPORARY", "TEMP"}) &&
          SameName(next.text, "SECRET"));
}

}  // namespace

std::vector<Token> Tokenize(const std::string& sql, bool* ends_in_comment) {
  using enum dd::SimplifiedTokenType;
  dd::vector<dd::SimplifiedToken> found = dd::Parser::Tokenize(sql);
  std::vector<Token> tokens;
  for (size_t i = 0; i < found.size(); ++i) {
    size_t end = i + 1 < found.size() ? found[i + 1].start : sql.size();
    std::string_view text = std::string_view(sql).substr(found[i].start, end - found[i].start);
    text = text.substr(0, text.find_last_not_of(kSpace) + 1);
    if (text.empty()) continue;
    bool is_comment = found[i].type == SIMPLIFIED_TOKEN_COMMENT;
    if (ends_in_comment != nullptr) {
      *ends_in_comment = is_comment && text.starts_with("/*") && !text.ends_with("*/");
    }
    if (is_comment) continue;
    tokens.push_back({found[i].type == SIMPLIFIED_TOKEN_STRING_CONSTANT    ? Kind::kText
                      : found[i].type == SIMPLIFIED_TOKEN_NUMERIC_CONSTANT ? Kind::kNumber
                      : found[i].type == SIMPLIFIED_TOKEN_OPERATOR         ? Kind::kSymbol
                      : text.front() == '"'                                ? Kind::kQuotedName
                                                                           : Kind::kWord,
                      text});
  }
  return tokens;
}

bool MayHoldSecret(const std::vector<Token>& tokens) {
  return std::ranges::adjacent_find(tokens, StartsSecret) != tokens.end();
}

Tokens::Tokens(const std::string& sql, const Parameters& parameters)
    : sql_(sql), parameters_(parameters) {
  if (sql.size() > kMaxStatementBytes) {
    throw LimitError(Concat("A statement may be ", kMaxStatementBytes, " bytes long at most."));
  }
  tokens_ = Tokenize(sql);
  RequireModestShape(tokens_);
  while (!tokens_.empty() && tokens_.back().text == ";") tokens_.pop_back();
}

bool Tokens::Peek(Words words, size_t ahead) const {
  size_t index = next_ + ahead;
  for (std::string_view word : words) {
    if (index >= tokens_.size() || !SameName(tokens_[index].text, word)) return false;
    ++index;
  }
  return true;
}

bool Tokens::StartsWithAny(Words alternatives) const {
  return std::ranges::any_of(alternatives, [&](std::string_view word) { return Peek({word}); });
}

bool Tokens::Accept(Words words) {
  if (!Peek(words)) return false;
  next_ += words.size();
  return true;
}

void Tokens::Expect(Words words) {
  for (std::string_view word : words) {
    if (!Accept({word})) Fail(word);
  }
}

void Tokens::ExpectEnd() const {
  if (!AtEnd()) Fail("the end of the statement");
}

size_t Tokens::CountParameters() const {
  size_t count = 0;
  for (size_t index = 0; index < tokens_.size(); ++index) {
    if (tokens_[index].text == "?") ++count;
    count = std::max(count, ReadParameterNumber(tokens_, index));
  }
  return count;
}

bool Tokens::MayHoldPassword() const {
  return std::ranges::adjacent_find(tokens_, StartsPassword) != tokens_.end();
}

void Tokens::Fail(std::string_view expected) const {
  if (MayHoldPassword()) {
    RefuseAs(sqlstate::kSyntax, "Syntax error: expected ", expected,
             ". The statement is not shown, since it may hold a password.");
  }
  std::string message =
      AtEnd() ? Concat("Syntax error at the end: expected ", expected, ".")
              : Concat("Syntax error at ", tokens_[next_].text, ": expected ", expected, ".");
  size_t position =
      AtEnd() ? sql_.find_last_not_of("; \t\n\r") : tokens_[next_].text.data() - sql_.data();
  RefuseAs(sqlstate::kSyntax,
           dd::QueryErrorContext::Format(sql_, message, dd::optional_idx(position)));
}

std::string Tokens::Identifier() {
  if (!AtEnd() && tokens_[next_].kind == Kind::kWord) return std::string(tokens_[next_++].text);
  std::string_view text = AtEnd() ? "" : tokens_[next_].text;
  if (text.size() < 3 || text.front() != '"' || text.back() != '"') Fail("a name");
  ++next_;
  return Unquote(text);
}

NameParts Tokens::Name() {
  NameParts parts = {Identifier()};
  while (Accept({"."})) parts.push_back(Identifier());
  return parts;
}

const Value* Tokens::AcceptParameter() {
  const std::vector<std::string>& names = parameters_.names;
  size_t number = Peek({"?"}) ? ++next_parameter_ : ReadParameterNumber(tokens_, next_);
  if (number == 0 && (names.empty() || !Accept({"$"}))) return nullptr;
  if (number > 0) ++next_;
  std::string name = number > 0 ? std::to_string(number) : Identifier();
  auto is_named = [&](const std::string& given) { return SameName(given, name); };
  size_t index = names.empty() ? number - 1 : std::ranges::find_if(names, is_named) - names.begin();
  if (index >= parameters_.values.size()) Refuse("The parameter $", name, " has no value.");
  taken_.insert(index);
  return &parameters_.values[index];
}

std::string Tokens::QuotedText() {
  if (const Value* parameter = AcceptParameter()) return SpellParameter(*parameter).value_or("");
  if (AtEnd() || tokens_[next_].kind != Kind::kText) Fail("text in single quotes");
  // DuckDB knows the escapes of E'...', which is how drivers quote a backslash.
  try {
    auto text = dd::Parser::GetBuiltinParser().ParseSingleExpression(std::string(Next().text));
    if (auto* constant = dynamic_cast<dd::ConstantExpression*>(text.get()))
      return constant->GetLiteral().ToValue().ToString();
  } catch (const dd::Exception&) {
    Fail("text in single quotes");
  }
  Fail("text in single quotes");
}

std::optional<std::string> Tokens::Literal() {
  if (Accept({"NULL"}) || Accept({"DEFAULT"})) return std::nullopt;
  if (const Value* parameter = AcceptParameter()) return SpellParameter(*parameter);
  std::string sign = Accept({"-"}) ? "-" : "";
  if (AtEnd() || tokens_[next_].kind == Kind::kSymbol) Fail("a value");
  const Token& token = tokens_[next_];
  if (token.kind != Kind::kText && token.kind != Kind::kNumber) return sign + Identifier();
  bool is_plain_text =
      token.text.size() > 1 && token.text.front() == '\'' && token.text.back() == '\'';
  if (token.kind == Kind::kText && !is_plain_text) Fail("text in single quotes");
  ++next_;
  return sign + (is_plain_text ? Unquote(token.text) : std::string(token.text));
}

int64_t Tokens::Integer() {
  size_t start = next_;
  std::string text = Literal().value_or("");
  int64_t number = 0;
  auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc() && end == text.data() + text.size()) return number;
  next_ = start;
  Fail("a whole number");
}

std::vector<Assignment> Tokens::Assignments() {
  bool is_enclosed = Accept({"("});
  std::vector<Assignment> assignments;
  do {
    bool is_quoted = !AtEnd() && tokens_[next_].kind == Kind::kText;
    std::string name = is_quoted ? Literal().value_or("") : Join(Name(), ".");
    if (!Accept({"TO"})) Expect({"="});
    assignments.emplace_back(std::move(name), Literal());
  } while (Accept({","}));
  if (is_enclosed) Expect({")"});
  return assignments;
}

std::vector<Assignment> Tokens::WithOptions() {
  if (!Accept({"WITH"})) return {};
  if (!Peek({"("})) Fail("(");
  return Assignments();
}

size_t Tokens::FindOutsideBrackets(Words words) const {
  int depth = 0;
  for (size_t index = next_; index < tokens_.size(); ++index) {
    if (depth == 0 && words.size() > 0 && Peek(words, index - next_)) return index;
    std::string_view text = tokens_[index].text;
    if (text == "(" || text == "[" || text == "{") ++depth;
    if (text == ")" || text == "]" || text == "}") --depth;
  }
  return tokens_.size();
}

std::string Tokens::TextUntil(Words stop) {
  size_t end = FindOutsideBrackets(stop);
  if (end == next_) Fail("more");
  std::string text(tokens_[next_].text.begin(), tokens_[end - 1].text.end());
  for (; next_ < end; ++next_) {
    if (tokens_[next_].text == "?") ++next_parameter_;
  }
  return text;
}

}  // namespace upwell::sql
