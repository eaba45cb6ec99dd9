#include "sqllogic/parser.h"

#include <algorithm>
#include <optional>
#include <sstream>
#include <stdexcept>

#include "support/files.h"

namespace upwell::test {
namespace {

using Kind = Record::Kind;

std::optional<Record> ParseRecord(const Lines& paragraph) {
  std::istringstream header(paragraph.front());
  std::string verb;
  std::string argument;
  Record record;
  header >> verb >> argument >> record.connection;

  auto divider = std::ranges::find(paragraph, "----");
  record.sql = Join({paragraph.begin() + 1, divider});
  if (divider != paragraph.end()) record.expected.assign(divider + 1, paragraph.end());

  if (verb == "statement" && argument == "ok") {
    record.kind = Kind::kStatement;
  } else if (verb == "statement" && argument == "error" && !record.expected.empty()) {
    record.kind = Kind::kError;
  } else if (verb == "query" && divider != paragraph.end()) {
    record.kind = Kind::kQuery;
    record.column_count = argument.size();
  } else if (verb == "notice" && argument == "none") {
    record.kind = Kind::kNoNotice;
  } else if (verb == "notice" && !record.expected.empty()) {
    record.kind = Kind::kNotice;
  } else if (verb == "restart") {
    record.kind = Kind::kRestart;
  } else if (verb == "sleep" && record.connection == "seconds") {
    record.kind = Kind::kSleep;
    record.sleep = std::chrono::round<Duration>(std::chrono::duration<double>(std::stod(argument)));
  } else {
    return std::nullopt;
  }
  return record;
}

}  // namespace

std::vector<Record> ParseRecords(const std::filesystem::path& file) {
  std::vector<Record> records;
  std::istringstream text(ReadFile(file) + "\n\n");
  Lines paragraph;
  int first_line = 0;
  std::string line;
  for (int number = 1; std::getline(text, line); ++number) {
    if (paragraph.empty() && line.starts_with('#')) continue;
    if (!line.empty()) {
      if (paragraph.empty()) first_line = number;
      paragraph.push_back(line);
    } else if (!paragraph.empty()) {
      std::optional<Record> record = ParseRecord(paragraph);
      if (!record) {
        throw std::runtime_error(file.string() + ":" + std::to_string(first_line) +
                                 ": malformed record: " + paragraph.front());
      }
      record->line = first_line;
      records.push_back(*record);
      paragraph.clear();
    }
  }
  return records;
}

}  // namespace upwell::test
