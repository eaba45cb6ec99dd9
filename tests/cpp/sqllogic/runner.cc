#include "sqllogic/runner.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <utility>

#include "base/ids.h"

namespace upwell::test {
namespace {

std::string ClassName(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::kInvalidStatement:
      return "InvalidStatementError";
    case ErrorKind::kData:
      return "DataError";
    case ErrorKind::kPermissionDenied:
      return "PermissionDeniedError";
    case ErrorKind::kConflict:
      return "ConflictError";
    case ErrorKind::kLimit:
      return "LimitError";
    case ErrorKind::kJobFailed:
      return "JobFailedError";
    default:
      return "Error";
  }
}

// A message may end by quoting the statement, where the expected words would be found for nothing.
std::string Describe(const Error& error) {
  std::string message = error.what();
  return ClassName(error.kind()) + ": " + message.substr(0, message.find("\nLINE "));
}

}  // namespace

Runner::Runner(std::filesystem::path file, const std::string& update_mode)
    : file_(std::move(file)) {
  options_.scheduler = false;
  options_.clock = clock_;
  options_.settings["write.update_mode"] = update_mode;
  // Each run has a schema of its own on that server. The URL ends in "?" or "&".
  if (const char* catalog = std::getenv("UPWELL_TEST_CATALOG")) {
    location_ = catalog + ("schema=test_" + std::to_string(RandomNumber()));
  }
  if (const char* storage = std::getenv("UPWELL_TEST_STORAGE")) options_.storage = storage;
}

void Runner::Run() {
  Restart();
  for (const Record& record : ParseRecords(file_)) {
    try {
      Apply(record);
    } catch (const Error& error) {
      Fail(record, "Unexpected " + Describe(error));
      return;
    }
  }
  Restart();
  EXPECT_EQ(database_->Verify(), Lines{}) << "at the end of " << file_;
}

void Runner::Apply(const Record& record) {
  switch (record.kind) {
    case Record::Kind::kStatement:
      ExpectParts(record, Join(Execute(record)));
      break;
    case Record::Kind::kError:
      ExpectError(record);
      break;
    case Record::Kind::kQuery:
      if (Lines rows = Execute(record); rows != record.expected) {
        Fail(record, "Expected:\n" + Join(record.expected) + "\nActual:\n" + Join(rows));
      }
      break;
    case Record::Kind::kNotice:
      ExpectParts(record, Join(last_notices_));
      break;
    case Record::Kind::kNoNotice:
      if (!last_notices_.empty()) Fail(record, "Unexpected notice: " + Join(last_notices_));
      break;
    case Record::Kind::kRestart:
      Restart();
      break;
    case Record::Kind::kSleep:
      clock_->Advance(record.sleep);
      break;
  }
}

void Runner::Restart() {
  connections_.clear();
  database_.emplace(location_, options_);
}

Lines Runner::Execute(const Record& record) {
  if (!connections_.contains(record.connection)) {
    bool is_user = record.connection.starts_with('@');
    connections_.emplace(record.connection, is_user
                                                ? database_->Connect({record.connection.substr(1)})
                                                : database_->Connect());
  }
  last_notices_.clear();
  Result result = connections_.at(record.connection)
                      .Execute(ReplaceAll(record.sql, "{scratch}", scratch_.path().string()));
  if (record.kind == Record::Kind::kQuery && result.columns().size() != record.column_count) {
    Fail(record, "It has " + std::to_string(result.columns().size()) + " columns");
  }
  Lines rows = ReadLines(result);
  last_notices_ = result.notices();
  return rows;
}

void Runner::ExpectError(const Record& record) {
  try {
    Execute(record);
    Fail(record, "Expected an error with: " + Join(record.expected, ", "));
  } catch (const Error& error) {
    std::string message = Describe(error);
    ExpectParts(record, message);
    // Neither is a refusal by name, though it may happen to hold the name.
    for (const char* accident : {"syntax error", "INTERNAL Error"}) {
      if (ContainsIgnoringCase(message, accident) &&
          !ContainsIgnoringCase(Join(record.expected), accident)) {
        Fail(record, "Unexpected " + message);
      }
    }
  }
}

void Runner::ExpectParts(const Record& record, const std::string& text) {
  for (const std::string& part : record.expected) {
    if (!ContainsIgnoringCase(text, part)) Fail(record, "No \"" + part + "\" in:\n" + text);
  }
}

void Runner::Fail(const Record& record, const std::string& message) {
  ADD_FAILURE_AT(file_.c_str(), record.line) << record.sql << "\n" << message;
}

}  // namespace upwell::test
