#include "sql/postgres/catalog_query.h"

#include <algorithm>
#include <set>
#include <vector>

#include "base/text.h"
#include "sql/postgres/catalog.h"
#include "upwell/error.h"
#include "upwell/postgres.h"
#include "upwell/sqlstate.h"

namespace upwell::sql::postgres {
namespace {

// Expansion copies a call's arguments, so these bound the work.
constexpr size_t kMaxDepth = 64;
constexpr size_t kMaxQueryBytes = 4 << 20;

// A token, or all that stands in a pair of parentheses.
struct Piece {
  std::string text;
  bool is_constant = false;  // Text in quotes, or a parameter.
};
using Pieces = std::vector<Piece>;
using PieceSpan = std::span<const Piece>;

std::string Spell(PieceSpan pieces) {
  std::string text;
  for (const Piece& piece : pieces) {
    if (!text.empty() && piece.text != "." && text.back() != '.') text += ' ';
    text += piece.text;
  }
  if (text.size() > kMaxQueryBytes) {
    throw LimitError(Concat("A query of pg_catalog may be ", kMaxQueryBytes, " bytes at most."));
  }
  return text;
}

// An empty word matches anything.
bool EndsWith(PieceSpan pieces, Tokens::Words words) {
  return pieces.size() >= words.size() &&
         std::ranges::equal(pieces.last(words.size()), words, [](const Piece& piece, auto word) {
           return word.empty() || SameName(piece.text, word);
         });
}

void ReplaceLast(Pieces& pieces, size_t count, std::string text) {
  pieces.resize(pieces.size() - count);
  pieces.push_back({std::move(text)});
}

std::string Expand(std::string_view body, PieceSpan arguments) {
  auto comma = std::ranges::find(arguments, ",", &Piece::text);
  std::string text;
  for (size_t i = 0; i < body.size(); ++i) {
    if (body[i] != '@') {
      text += body[i];
    } else if (char which = body[++i]; which == '*') {
      text += Spell(arguments);
    } else {
      bool is_first = which == '1' || comma == arguments.end();
      text += "(" +
              Spell(is_first ? PieceSpan(arguments.begin(), comma)
                             : PieceSpan(comma + 1, arguments.end())) +
              ")";
    }
  }
  return "(" + text + ")";
}

// A constant names an object and gives its id. Anything else is an id and gives a name.
std::optional<std::string> CastToReference(PieceSpan operand, const std::string& type) {
  if (!IsReferenceType(Lower(type))) return std::nullopt;
  const char* direction = operand.size() == 1 && operand[0].is_constant ? "to_" : "from_";
  return Expand(*FindCatalogFunction(direction + Lower(type)), operand);
}

// Applies the rules that need only the last few pieces.
void Reduce(Pieces& pieces) {
  if (EndsWith(pieces, {"pg_catalog", "."}) || EndsWith(pieces, {"COLLATE", "default"})) {
    pieces.resize(pieces.size() - 2);
  } else if (EndsWith(pieces, {"$", ""})) {
    ReplaceLast(pieces, 2, "$" + pieces.back().text);
    pieces.back().is_constant = true;
  } else if (EndsWith(pieces, {"information_schema", ".", "_pg_expandarray"})) {
    ReplaceLast(pieces, 3, "_pg_expandarray");
  } else if (EndsWith(pieces, {"polroles", "=", "'{0}'"})) {
    ReplaceLast(pieces, 1, "[0]");
  } else if (EndsWith(pieces, {"::", "name"})) {
    ReplaceLast(pieces, 1, "VARCHAR");
  } else if (EndsWith(pieces, {"", "::", ""})) {
    PieceSpan before(pieces.begin(), pieces.end() - 2);
    size_t length = 1;
    while (before.size() >= length + 2 && before[before.size() - length - 1].text == ".") {
      length += 2;
    }
    if (auto cast = CastToReference(before.last(length), pieces.back().text)) {
      ReplaceLast(pieces, length + 2, *cast);
    }
  }
}

// Closes a pair of parentheses. Returns the name of the function, if it expanded a call.
std::string Close(Pieces& outer, const Pieces& inner) {
  std::string callee = outer.empty() ? "" : Lower(outer.back().text);
  bool is_method = EndsWith(outer, {".", ""});
  if (const std::string_view* body = FindCatalogFunction(callee); body != nullptr && !is_method) {
    ReplaceLast(outer, 1, Expand(*body, inner));
    return callee;
  }
  std::optional<std::string> cast;
  if (callee == "cast" && EndsWith(inner, {"", "AS", ""})) {
    cast = CastToReference(PieceSpan(inner).first(inner.size() - 2), inner.back().text);
  }
  if (cast) {
    ReplaceLast(outer, 1, *cast);
  } else if (callee == "operator") {
    ReplaceLast(outer, 1, Spell(inner));
  } else if ((callee == "any" || callee == "all") && !inner.empty() &&
             inner[0].text.starts_with("'{") && (inner.size() == 1 || inner[1].text == "::")) {
    outer.push_back({"(string_split(trim(" + inner[0].text + ", '{}'), ','))"});
  } else {
    outer.push_back({"(" + Spell(inner) + ")"});
  }
  return "";
}

// Whether the last piece is the whole of an item in a select list, given what follows it.
bool IsSelectItem(PieceSpan pieces, std::string_view next) {
  bool is_past_list =
      std::ranges::any_of(pieces, [](const Piece& piece) { return SameName(piece.text, "FROM"); });
  return !is_past_list && (EndsWith(pieces, {"SELECT", ""}) || EndsWith(pieces, {",", ""})) &&
         (next.empty() || next == "," || SameName(next, "FROM"));
}

Pieces Rewrite(std::span<const Token> query) {
  std::vector<Pieces> open(1);
  for (size_t i = 0; i < query.size(); ++i) {
    std::string_view next = i + 1 < query.size() ? query[i + 1].text : "";
    if (query[i].text == "(") {
      open.emplace_back();
      if (open.size() <= kMaxDepth) continue;
      throw LimitError(Concat("A query of pg_catalog may nest ", kMaxDepth, " deep at most."));
    }
    if (query[i].text == ")" && open.size() > 1) {
      Pieces inner = std::move(open.back());
      open.pop_back();
      std::string function = Close(open.back(), inner);
      if (!function.empty() && open.size() == 1 && IsSelectItem(open.back(), next)) {
        open.back().push_back({"AS " + function});
      }
      continue;
    }
    Pieces& pieces = open.back();
    pieces.push_back({std::string(query[i].text), query[i].kind == Token::Kind::kText});
    Reduce(pieces);
    // PostgreSQL's patterns have this escape by default, and drivers count on it.
    if (EndsWith(pieces, {"LIKE", ""}) && pieces.back().is_constant && next != "||" &&
        next != "::" && !SameName(next, "ESCAPE")) {
      pieces.push_back({"ESCAPE '\\'"});
    }
  }
  if (open.size() > 1)
    throw InvalidStatementError("A parenthesis is not closed.", sqlstate::kSyntax);
  return open.front();
}

// Adds the relations that `sql` reads to `definitions`, each after those that it reads itself.
void Define(const std::string& sql, std::set<std::string>& seen,
            std::vector<std::string>& definitions) {
  for (const Token& token : Tokenize(sql)) {
    std::string name = Lower(token.text);
    const std::string* query = FindCatalogRelation(name);
    if (query == nullptr || !seen.insert(name).second) continue;
    Define(*query, seen, definitions);
    definitions.push_back(Concat(name, " AS (", *query, ")"));
  }
}

}  // namespace

bool ReadsCatalog(std::span<const Token> query) {
  for (size_t i = 0; i < query.size(); ++i) {
    if (query[i].kind != Token::Kind::kWord) continue;
    std::string word = Lower(query[i].text);
    if (word == "pg_catalog" || FindCatalogRelation(word) != nullptr) return true;
    if (i > 0 && query[i - 1].text == "::" && IsReferenceType(word)) return true;
    if (i + 2 >= query.size() || query[i + 1].text != "(") continue;
    if (word == "current_setting") {
      std::string_view name = query[i + 2].text;
      if (FindPostgresSetting(name.substr(1, name.size() - 2)) != nullptr) return true;
    } else if (FindCatalogFunction(word) != nullptr) {
      return true;
    }
  }
  return false;
}

std::string RewriteCatalogQuery(std::span<const Token> query) {
  Pieces pieces = Rewrite(query);
  std::set<std::string> seen;
  std::vector<std::string> definitions;
  Define(Spell(pieces), seen, definitions);
  if (definitions.empty()) return Spell(pieces);
  if (!SameName(pieces.front().text, "WITH")) {
    return Concat("WITH ", Join(definitions), "\n", Spell(pieces));
  }
  size_t head = pieces.size() > 1 && SameName(pieces[1].text, "RECURSIVE") ? 2 : 1;
  return Concat(Spell(PieceSpan(pieces).first(head)), " ", Join(definitions), ",\n",
                Spell(PieceSpan(pieces).subspan(head)));
}

}  // namespace upwell::sql::postgres
