#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "cli/formats.h"
#include "upwell/connection.h"

namespace upwell::cli {

// The values are the program's exit statuses.
enum class Outcome { kSucceeded = 0, kFailed = 1, kInterrupted = 130 };

struct Display {
  Format format = Format::kTable;
  size_t max_rows = 0;
  // Unset follows the terminal's width.
  std::optional<size_t> max_width = 0;
  bool shows_time = false;
};

// Where a script's text came from, for errors. One without a name gives no lines.
struct Origin {
  std::string name;
  int first_line = 1;
};

// Runs statements, and prints their progress, results, notices and errors.
class Runner {
 public:
  explicit Runner(Connection connection) : connection_(std::move(connection)) {}

  Connection& connection() { return connection_; }
  Display& display() { return display_; }

  // Stops at the first statement that does not succeed.
  Outcome RunScript(const Script& script, const Origin& origin);
  // Runs an import or an export, and prints its count of rows followed by `what_happened`.
  Outcome RunTransfer(const std::function<Result()>& transfer, std::string_view what_happened);
  // Rolls back a transaction that was left open, which counts as a failure.
  Outcome Finish();

 private:
  Outcome Run(const std::function<Result()>& statement, std::string_view what_happened,
              const std::string& place);
  void Write(Result& result, std::string_view what_happened, const Sink& sink) const;

  Connection connection_;
  Display display_;
};

// Reads standard input if `file` is "-". Throws DataError if it cannot be read.
Script ReadScript(const std::string& file);

}  // namespace upwell::cli
