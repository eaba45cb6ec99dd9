#pragma once

#include <string>
#include <string_view>

#include "cli/runner.h"
#include "upwell/database.h"

namespace upwell::cli {

// Gathers lines of standard input into statements and runs them. An error does not end it.
class Shell {
 public:
  Shell(Database& database, Format format);

  // Piped input fails if any of its statements did.
  Outcome Run();

 private:
  void ReadTerminal();
  Outcome ReadPipe();
  std::string Prompt();

  // Adds a line to `entry_`, and returns whether that is now a command or whole statements.
  bool Gather(std::string_view line);
  Outcome RunEntry(const Origin& origin);
  Outcome RunCommand(const std::string& name, const std::string& argument);

  Database& database_;
  Runner runner_;
  std::string entry_;
  bool has_quit_ = false;
};

}  // namespace upwell::cli
