#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "support/text.h"
#include "upwell/clock.h"

namespace upwell::test {

// One paragraph of a test file. tests/sql/README.md describes the format.
struct Record {
  enum class Kind { kStatement, kError, kQuery, kNotice, kNoNotice, kRestart, kSleep };

  Kind kind = Kind::kStatement;
  int line = 0;
  std::string connection;
  std::string sql;
  Lines expected;
  size_t column_count = 0;
  Duration sleep{};
};

// Throws std::runtime_error, with the line, at the first paragraph that is not a record.
std::vector<Record> ParseRecords(const std::filesystem::path& file);

}  // namespace upwell::test
