#include "sql/statements/file_reader.h"

#include "sql/parse/tokens.h"

namespace upwell::sql {

ReaderOptions ParseReaderOptions(const std::string& text) {
  static const std::map<std::string, std::string> kAliases = {
      {"sep", "delim"},
      {"separator", "delim"},
      {"delimiter", "delim"},
      {"column_names", "names"},
      {"dtypes", "types"},
      {"column_types", "types"},
      {"date_format", "dateformat"},
      {"timestamp_format", "timestampformat"}};
  ReaderOptions options;
  Parameters none;
  for (Tokens tokens(text, none); !tokens.AtEnd(); tokens.Accept({","})) {
    std::string name = Lower(tokens.Identifier());
    if (!tokens.Accept({":="}) && !tokens.Accept({"=>"})) tokens.Expect({"="});
    options[kAliases.contains(name) ? kAliases.at(name) : name] = tokens.TextUntil({","});
  }
  return options;
}

ReaderOptions WithDefaults(ReaderOptions options, ReaderOptions defaults) {
  options.merge(defaults);
  return options;
}

std::string ReaderCall(const char* function, const std::string& file,
                       const ReaderOptions& options) {
  std::string pattern;
  for (char c : file) pattern += c == '*' || c == '?' || c == '[' ? Concat('[', c, ']') : Concat(c);
  std::vector<std::string> arguments = {Quote(pattern, '\'')};
  for (const auto& [name, value] : options) arguments.push_back(Quote(name, '"') + " = " + value);
  return Concat(function, "(", Join(arguments), ")");
}

ValueRows QueryValues(Client& client, const std::string& query) {
  ValueRows rows;
  client.ForEachChunk(client.Submit(client.Parse(query)), [&](dd::DataChunk& chunk) {
    for (size_t row = 0; row < chunk.size(); ++row) {
      rows.emplace_back();
      for (size_t i = 0; i < chunk.ColumnCount(); ++i)
        rows.back().push_back(chunk.GetValue(i, row));
    }
  });
  return rows;
}

bool HasRows(Client& client, const std::string& source, const std::string& condition) {
  return !QueryValues(client, Concat("FROM ", source, " WHERE ", condition, " LIMIT 1")).empty();
}

}  // namespace upwell::sql
