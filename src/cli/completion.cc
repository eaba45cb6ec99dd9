#include "cli/completion.h"

#include <algorithm>
#include <cctype>
#include <initializer_list>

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

constexpr std::string_view kFunctions = R"(
  SELECT DISTINCT function_name AS name FROM duckdb_functions()
  WHERE function_type <> 'pragma' AND starts_with(lower(name), lower(?))
  ORDER BY lower(name), name)";

constexpr std::string_view kSystemSchema = "SELECT 'upwell' WHERE starts_with('upwell', lower(?))";

constexpr std::string_view kSystemViews = R"(
  SELECT name FROM upwell.system_views WHERE starts_with(name, lower(?)) ORDER BY name)";

constexpr std::string_view kSystemSettings = R"(
  SELECT name FROM upwell.settings WHERE starts_with(name, lower(?)) ORDER BY name)";

// Those that Upwell has too are for ALTER SYSTEM alone.
constexpr std::string_view kSessionSettings = R"(
  SELECT name FROM duckdb_settings()
  WHERE starts_with(lower(name), lower(?)) AND name NOT IN (SELECT name FROM upwell.settings)
  ORDER BY lower(name))";

bool IsWordByte(unsigned char byte) { return std::isalnum(byte) != 0 || byte == '_' || byte > 127; }

std::string_view LastWord(std::string_view line) {
  const bool is_in_quotes = std::ranges::count(line, '"') % 2 == 1;
  if (is_in_quotes) return line.substr(line.rfind('"'));
  size_t start = line.size();
  while (start > 0 && IsWordByte(line[start - 1])) --start;
  return line.substr(start);
}

std::string_view LastDottedWord(std::string_view line) {
  size_t start = line.size();
  while (start > 0 && (IsWordByte(line[start - 1]) || line[start - 1] == '.')) --start;
  return line.substr(start);
}

// What the line has of its last statement before `word`, in capitals and with single spaces.
std::string WordsBefore(std::string_view line, std::string_view word) {
  line.remove_suffix(word.size());
  std::string words;
  for (const unsigned char byte : line.substr(line.rfind(';') + 1)) {
    if (std::isspace(byte) == 0) {
      words += static_cast<char>(std::toupper(byte));
    } else if (!words.empty() && words.back() != ' ') {
      words += ' ';
    }
  }
  return words;
}

// The answer of the first query that has one.
std::vector<std::string> Find(Connection& connection,
                              std::initializer_list<std::string_view> queries,
                              const std::string& prefix) {
  std::vector<std::string> found;
  for (const std::string_view query : queries) {
    for (const Row& row : connection.Execute(query, {prefix}).AllRows()) {
      found.push_back(row[0].as<std::string>());
    }
    if (!found.empty()) break;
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

Completion Complete(Connection& connection, std::string_view line,
                    const std::vector<std::string>& commands) {
  const std::string_view dotted = LastDottedWord(line);
  const std::string before = WordsBefore(line, dotted);
  const bool is_command = before.empty() && dotted.starts_with('.') && !commands.empty();
  const bool alters_system = before == "ALTER SYSTEM SET " || before == "ALTER SYSTEM RESET ";
  const bool keeps_dots = is_command || alters_system;
  const std::string word(keeps_dots ? dotted : LastWord(line));
  const bool is_quoted = word.starts_with('"');
  const std::string prefix = word.substr(is_quoted ? 1 : 0);

  std::vector<std::string> choices;
  if (is_command) {
    choices = commands;
    std::erase_if(choices, [&](const std::string& name) { return !name.starts_with(prefix); });
  } else if (alters_system) {
    choices = Find(connection, {kSystemSettings}, prefix);
  } else if (is_quoted) {
    choices = Find(connection, {kNames, kFunctions}, prefix);
  } else if (WordsBefore(dotted, word) == "UPWELL.") {
    choices = Find(connection, {kSystemViews}, prefix);
  } else if (before == "SET " || before == "RESET ") {
    // Names come first, since this may be the second line of an UPDATE.
    choices = Find(connection, {kNames, kSessionSettings, kKeywords}, prefix);
  } else {
    choices = Find(connection, {kNames, kKeywords, kSystemSchema, kFunctions}, prefix);
  }
  if (choices.empty()) return {.word = word, .replacement = word};

  std::string replacement = CommonPrefix(choices);
  const bool is_whole = std::ranges::all_of(
      choices, [&](const std::string& name) { return name.size() == replacement.size(); });
  if (!is_whole && replacement.size() <= prefix.size()) {
    replacement = word;
  } else if (is_quoted || (!keeps_dots && NeedsQuotes(replacement))) {
    replacement = QuoteIdentifier(replacement);
    if (!is_whole) replacement.pop_back();
  }
  return {.word = word, .replacement = replacement, .choices = choices};
}

}  // namespace upwell::cli
