#include "support/database_test.h"

#include <thread>

namespace upwell::test {

using namespace std::chrono_literals;

Client::Client(const std::filesystem::path& directory, const Options& options)
    : database(directory, options), connection(database.Connect()) {}

std::string Client::Sql(const std::string& sql, const Parameters& parameters) {
  Result result = connection.Execute(sql, parameters);
  return Join(ReadLines(result));
}

int64_t Client::Number(const std::string& sql) { return std::stoll(Sql(sql)); }

std::future<std::string> Client::Start(const std::string& sql) {
  return std::async(std::launch::async, [own = database.Connect(), sql]() mutable {
    Result result = own.Execute(sql);
    return Join(ReadLines(result));
  });
}

testing::AssertionResult Client::Becomes(const std::string& sql, const std::string& expected) {
  auto deadline = std::chrono::steady_clock::now() + 20s;
  for (std::string actual = Sql(sql); actual != expected; actual = Sql(sql)) {
    if (std::chrono::steady_clock::now() > deadline) {
      return testing::AssertionFailure() << "It stayed at: " << actual;
    }
    std::this_thread::sleep_for(5ms);
  }
  return testing::AssertionSuccess();
}

DatabaseTest::DatabaseTest() {
  options_.scheduler = false;
  options_.clock = clock_;
  options_.file_system = files_;
  Reopen();
}

void DatabaseTest::Reopen() { client_.emplace(directory_, options_); }

Client DatabaseTest::OpenAnother() {
  Options options = options_;
  options.file_system = nullptr;
  return {directory_, options};
}

}  // namespace upwell::test
