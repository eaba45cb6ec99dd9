#include "cli/shell.h"

#include <algorithm>
#include <charconv>
#include <iostream>
#include <sstream>
#include <utility>

#include "cli/completion.h"
#include "cli/console.h"
#include "cli/interrupt.h"
#include "cli/line_editor.h"
#include "cli/text.h"
#include "upwell/error.h"

namespace upwell::cli {
namespace {

constexpr size_t kDefaultRows = 40;
constexpr std::string_view kSpaces = " \t\r\n";

constexpr std::string_view kHelp =
    R"(End a statement with a semicolon. Tab completes names, Ctrl-R searches the
history, and Ctrl-C stops a statement or clears what was typed.

  .tables                 List tables and views
  .read FILE              Run a script
  .format table|csv|json  Choose how results are printed
  .rows N                 Show at most N rows of a table; 0 for all
  .width N|auto           Fit tables into N characters; 0 for no limit
  .timer on|off           Show how long each statement takes
  .help                   Show this text
  .quit                   Leave, as Ctrl-D does

DESCRIBE t, SHOW FRESHNESS, SHOW JOBS and FROM upwell.settings tell more.
)";

constexpr std::string_view kTables = R"(
  SELECT concat_ws('.', table_catalog, table_schema, table_name) AS name, table_type AS type
  FROM information_schema.tables WHERE table_schema <> 'upwell' ORDER BY name)";

std::string Trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(kSpaces) + 1));
}

// Those that the help lists.
std::vector<std::string> CommandNames() {
  std::vector<std::string> names;
  std::istringstream help{std::string(kHelp)};
  for (std::string word; help >> word;) {
    if (word.starts_with('.')) names.push_back(word);
  }
  return names;
}

// The words that people try first, which are no statements.
bool IsBareCommand(const std::string& line) {
  return line == "quit" || line == "exit" || line == "\\q" || line == "help";
}

bool IsCommand(std::string_view text) {
  const std::string line = Trim(text);
  return line.starts_with('.') || IsBareCommand(line);
}

size_t ParseLimit(const std::string& command, const std::string& text) {
  unsigned limit = 0;
  const char* const end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, limit);
  if (parsed.ec != std::errc() || parsed.ptr != end) {
    throw InvalidStatementError("." + command + " takes a whole number, or 0 for no limit.");
  }
  return limit;
}

}  // namespace

Shell::Shell(Database& database, Format format) : database_(database), runner_(database.Connect()) {
  runner_.display().format = format;
  if (IsTerminal(stdout)) {
    runner_.display().max_rows = kDefaultRows;
    runner_.display().max_width.reset();
  }
}

Outcome Shell::Run() {
  if (IsTerminal(stdin)) {
    ReadTerminal();
    return runner_.Finish();
  }
  const Outcome outcome = ReadPipe();
  return std::max(outcome, runner_.Finish());
}

void Shell::ReadTerminal() {
  Say(std::string("Upwell ") + Version() + ". Type .help for help.");
  runner_.display().shows_time = true;
  // Its own connection, so that looking names up is no part of the user's transaction.
  Connection names = database_.Connect();
  LineEditor editor([&](std::string_view line) {
    return Complete(names, line, entry_.empty() ? CommandNames() : std::vector<std::string>());
  });
  const InterruptScope interrupts(runner_.connection());

  using Kind = LineEditor::Input::Kind;
  while (!has_quit_) {
    const LineEditor::Input input = editor.Read(Prompt());
    if (input.kind != Kind::kLine) {
      Say("");
      if (input.kind == Kind::kEnd && !entry_.empty()) Say("The unfinished statement was not run.");
      entry_.clear();
      has_quit_ = input.kind == Kind::kEnd;
    } else if (Gather(input.line)) {
      if (const std::string entry = Trim(entry_); !entry.empty()) editor.Remember(entry);
      RunEntry({});
    }
  }
}

Outcome Shell::ReadPipe() {
  Outcome worst = Outcome::kSucceeded;
  Origin origin{.name = "standard input"};
  std::string line;
  for (int number = 1; !has_quit_ && std::getline(std::cin, line); ++number) {
    if (entry_.empty()) origin.first_line = number;
    if (number == 1) line = std::string(WithoutByteOrderMark(line));
    if (Gather(line + "\n")) worst = std::max(worst, RunEntry(origin));
    if (worst == Outcome::kInterrupted) return worst;
  }
  // The last statement needs no semicolon.
  return std::max(worst, RunEntry(origin));
}

std::string Shell::Prompt() {
  const bool in_transaction = runner_.connection().InTransaction();
  if (!entry_.empty()) return in_transaction ? "    ...> " : "   ...> ";
  return in_transaction ? "upwell*> " : "upwell> ";
}

bool Shell::Gather(std::string_view line) {
  const bool is_first = entry_.empty();
  entry_ += line;
  if (is_first && IsCommand(line)) return true;
  // Splitting again after every line of a long INSERT would take quadratic time.
  const bool may_end =
      is_first || line.find(';') != std::string_view::npos || line.find("*/") != std::string::npos;
  return may_end && SplitScript(entry_).is_complete;
}

Outcome Shell::RunEntry(const Origin& origin) {
  const std::string entry = std::exchange(entry_, "");
  if (!IsCommand(entry)) return runner_.RunScript(SplitScript(entry), origin);

  std::string command = Trim(entry);
  if (command.ends_with(';')) command.pop_back();
  if (command.starts_with('.')) command.erase(0, 1);
  const std::string name = command.substr(0, command.find_first_of(kSpaces));
  try {
    return RunCommand(name, Trim(command.substr(name.size())));
  } catch (const Error& error) {
    Say(std::string("Error: ") + error.what());
    return Outcome::kFailed;
  }
}

Outcome Shell::RunCommand(const std::string& name, const std::string& argument) {
  Display& display = runner_.display();
  if (name == "tables") return runner_.RunScript(SplitScript(kTables), {});
  if (name == "read") {
    if (argument.empty()) throw InvalidStatementError(".read takes the name of a file.");
    return runner_.RunScript(ReadScript(argument), {.name = argument});
  }
  if (name == "quit" || name == "exit" || name == "\\q") {
    has_quit_ = true;
  } else if (name == "help") {
    Print(kHelp);
  } else if (name == "format") {
    const auto formats = FormatsByName();
    if (!formats.contains(argument))
      throw InvalidStatementError(".format takes table, csv or json.");
    display.format = formats.at(argument);
  } else if (name == "rows") {
    display.max_rows = ParseLimit(name, argument);
  } else if (name == "width") {
    display.max_width =
        argument == "auto" ? std::nullopt : std::optional(ParseLimit(name, argument));
  } else if (name == "timer") {
    if (argument != "on" && argument != "off")
      throw InvalidStatementError(".timer takes on or off.");
    display.shows_time = argument == "on";
  } else {
    throw InvalidStatementError("There is no command ." + name + ". Type .help for the list.");
  }
  return Outcome::kSucceeded;
}

}  // namespace upwell::cli
