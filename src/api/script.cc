#include <algorithm>

#include "base/text.h"
#include "sql/parse/names.h"
#include "upwell/connection.h"

namespace upwell {

Script SplitScript(std::string_view sql) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::string text(sql.substr(sql.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0));
  bool ends_in_comment = false;
  Script script;
  const char* counted = text.data();
  const char* start = nullptr;
  int line = 1;
  auto end_statement = [&](const char* end) {
    line += static_cast<int>(std::count(std::exchange(counted, start), start, '\n'));
    script.statements.push_back({std::string(std::exchange(start, nullptr), end), line});
  };
  for (const sql::Token& token : sql::Tokenize(text, &ends_in_comment)) {
    if (token.text != ";" && start == nullptr) start = token.text.data();
    if (token.text == ";" && start != nullptr) end_statement(token.text.data());
  }
  script.is_complete = start == nullptr && !ends_in_comment;
  if (start != nullptr) end_statement(text.data() + text.size());
  return script;
}

bool MayHoldSecret(std::string_view sql) {
  std::string text(sql);
  return sql::MayHoldSecret(sql::Tokenize(text));
}

std::string QuoteIdentifier(std::string_view name) { return Quote(name, '"'); }

std::string QuoteTableName(std::string_view name) {
  return sql::ToSql(sql::ParseName(std::string(name)));
}

std::string QuoteText(std::string_view text) { return Quote(text, '\''); }

}  // namespace upwell
