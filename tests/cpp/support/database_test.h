#pragma once

#include <gtest/gtest.h>

#include <future>
#include <memory>
#include <optional>
#include <string>

#include "support/fake_clock.h"
#include "support/files.h"
#include "support/text.h"
#include "support/watched_file_system.h"
#include "upwell/upwell.h"

namespace upwell::test {

// One opening of a directory, as one process would have it, with a connection.
class Client {
 public:
  Client(const std::filesystem::path& directory, const Options& options);

  // The result's rows, one to a line, with tabs between the cells.
  std::string Sql(const std::string& sql, const Parameters& parameters = {});
  int64_t Number(const std::string& sql);
  // Runs on a connection and a thread of its own.
  std::future<std::string> Start(const std::string& sql);
  // Waits for background work: asks until the answer is `expected`.
  testing::AssertionResult Becomes(const std::string& sql, const std::string& expected);

  Database database;
  Connection connection;
};

// A new database on a fake clock and a watched file system, with the scheduler off.
class DatabaseTest : public testing::Test {
 protected:
  DatabaseTest();

  // Opens it again with `options_`, and with nothing cached.
  void Reopen();
  // A second opening, on the same clock and the real file system.
  Client OpenAnother();

  std::string Sql(const std::string& sql, const Parameters& parameters = {}) {
    return client_->Sql(sql, parameters);
  }
  int64_t Number(const std::string& sql) { return client_->Number(sql); }

  ScratchDirectory scratch_;
  std::filesystem::path directory_ = scratch_.path() / "database";
  std::filesystem::path data_ = directory_ / "data";
  std::shared_ptr<FakeClock> clock_ = std::make_shared<FakeClock>();
  std::shared_ptr<WatchedFileSystem> files_ = std::make_shared<WatchedFileSystem>(data_);
  Options options_;
  std::optional<Client> client_;
};

template <typename ErrorClass, typename Action>
testing::AssertionResult Throws(Action action, std::string_view part) {
  try {
    action();
  } catch (const ErrorClass& error) {
    return testing::AssertionResult(ContainsIgnoringCase(error.what(), part)) << error.what();
  }
  return testing::AssertionFailure() << "Nothing was thrown";
}

}  // namespace upwell::test
