#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "sqllogic/parser.h"
#include "support/fake_clock.h"
#include "support/files.h"
#include "upwell/upwell.h"

namespace upwell::test {

// Runs one test file against a new database, and reports each mismatch to GoogleTest.
class Runner {
 public:
  Runner(std::filesystem::path file, const std::string& update_mode);

  void Run();

 private:
  // Throws if the file cannot go on.
  void Apply(const Record& record);
  void Restart();
  Lines Execute(const Record& record);
  void ExpectError(const Record& record);
  void ExpectParts(const Record& record, const std::string& text);
  void Fail(const Record& record, const std::string& message);

  std::filesystem::path file_;
  ScratchDirectory scratch_;
  std::string location_ = scratch_.path() / "database";
  std::shared_ptr<FakeClock> clock_ = std::make_shared<FakeClock>();
  Options options_;
  std::optional<Database> database_;
  std::map<std::string, Connection> connections_;
  Lines last_notices_;
};

}  // namespace upwell::test
