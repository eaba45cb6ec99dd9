#include "cli/completion.h"

#include <algorithm>
#include <cctype>

#include "cli/text.h"

namespace upwell::cli {
namespace {

constexpr std::string_view kNames = R"(
  SELECT DISTINCT name
  FROM (SELECT unnest([table_catalog, table_schema, table_name, column_name]) AS name
        FROM information_schema.columns)
  WHERE starts_with(lower(name), lower(?)) ORDER BY lower(name), name)";

constexpr std::string_view kKeywords = R"(
  SELECT upper(name)
  FROM (SELECT keyword_name AS name FROM duckdb_keywords()
        UNION SELECT unnest(['collection', 'freshness', 'jobs', 'optimize', 'refresh', 'restore',
                             'retain', 'workspace']))
  WHERE starts_with(name, lower(?)) ORDER BY name)";

bool IsWordByte(unsigned char byte) { return std::isalnum(byte) != 0 || byte == '_' || byte > 127; }

std::string_view LastWord(std::string_view line) {
  const bool is_in_quotes = std::ranges::count(line, '"') % 2 == 1;
  if (is_in_quotes) return line.substr(line.rfind('"'));
  size_t start = line.size();
  while (start > 0 && IsWordByte(line[start - 1])) --start;
  return line.substr(start);
}

std::vector<std::string> Find(Connection& connection, std::string_view query,
                              const std::string& prefix) {
  std::vector<std::string> found;
  for (const Row& row : connection.Execute(query, {prefix}).AllRows()) {
    found.push_back(row[0].as<std::string>());
  }
  return found;
}

std::string CommonPrefix(const std::vector<std::string>& names) {
  const std::string& first = names.front();
  auto end = first.end();
  for (const std::string& name : names) {
    end = std::mismatch(first.begin(), end, name.begin(), name.end(),
                        [](unsigned char left, unsigned char right) {
                          return std::tolower(left) == std::tolower(right);
                        })
              .first;
  }
  while (end != first.end() && !StartsCharacter(*end)) --end;
  return {first.begin(), end};
}

bool NeedsQuotes(std::string_view name) {
  return !std::ranges::all_of(name, IsWordByte) ||
         (!name.empty() && name[0] >= '0' && name[0] <= '9');
}

}  // namespace

Completion Complete(Connection& connection, std::string_view line) {
  const std::string word(LastWord(line));
  const bool is_quoted = word.starts_with('"');
  const std::string prefix = word.substr(is_quoted ? 1 : 0);

  std::vector<std::string> choices = Find(connection, kNames, prefix);
  if (choices.empty() && !is_quoted) choices = Find(connection, kKeywords, prefix);
  if (choices.empty()) return {.word = word, .replacement = word};

  std::string replacement = CommonPrefix(choices);
  const bool is_whole = std::ranges::all_of(
      choices, [&](const std::string& name) { return name.size() == replacement.size(); });
  if (!is_whole && replacement.size() <= prefix.size()) {
    replacement = word;
  } else if (is_quoted || NeedsQuotes(replacement)) {
    replacement = QuoteIdentifier(replacement);
    if (!is_whole) replacement.pop_back();
  }
  return {.word = word, .replacement = replacement, .choices = choices};
}

}  // namespace upwell::cli
