#include "cli/runner.h"

#include <array>
#include <cerrno>
#include <fstream>
#include <iostream>
#include <system_error>

#include "cli/console.h"
#include "cli/interrupt.h"
#include "cli/progress_bar.h"
#include "cli/text.h"
#include "upwell/error.h"

namespace upwell::cli {

Outcome Runner::RunScript(const Script& script, const Origin& origin) {
  const InterruptScope interrupts(connection_);
  for (const Script::Statement& statement : script.statements) {
    const std::string line = std::to_string(origin.first_line - 1 + statement.line);
    const std::string place = origin.name.empty() ? "" : " at line " + line + " of " + origin.name;
    const Outcome outcome =
        Run([&] { return connection_.Execute(statement.text); }, "changed", place);
    if (outcome != Outcome::kSucceeded) return outcome;
  }
  return Outcome::kSucceeded;
}

Outcome Runner::RunTransfer(const std::function<Result()>& transfer,
                            std::string_view what_happened) {
  const InterruptScope interrupts(connection_);
  return Run(transfer, what_happened, "");
}

Outcome Runner::Finish() {
  const bool was_open = connection_.InTransaction();
  connection_.Close();
  if (!was_open) return Outcome::kSucceeded;
  Say("The transaction had no COMMIT, so it was rolled back.");
  return Outcome::kFailed;
}

Outcome Runner::Run(const std::function<Result()>& statement, std::string_view what_happened,
                    const std::string& place) {
  try {
    ThrowIfInterrupted();
    ProgressBar progress(connection_);
    Result result = statement();
    // A write that has committed must say so, whatever was pressed meanwhile.
    const bool may_stop = !result.rows_changed();
    const bool shares_terminal = IsTerminal(stdout);
    Write(result, what_happened, [&](std::string_view text) {
      if (may_stop) ThrowIfInterrupted();
      if (shares_terminal) progress.Hide();
      Print(text);
    });
    progress.Hide();
    for (const std::string& notice : result.notices()) Say("Notice: " + notice);
    if (display_.shows_time) Say("Time: " + FormatElapsed(progress.Elapsed()));
    return Outcome::kSucceeded;
  } catch (const InterruptedError&) {
    Say("Interrupted" + place + ".");
    return Outcome::kInterrupted;
  } catch (const Error& error) {
    Say("Error" + place + ": " + error.what());
    return Outcome::kFailed;
  }
}

void Runner::Write(Result& result, std::string_view what_happened, const Sink& sink) const {
  if (result.columns().empty()) return;
  if (display_.format == Format::kCsv) {
    WriteCsv(result, sink);
  } else if (display_.format == Format::kJson) {
    WriteJson(result, sink);
  } else if (const std::optional<int64_t> rows = result.rows_changed()) {
    sink(FormatCount(*rows, "row") + " " + Escape(what_happened) + "\n");
  } else {
    const size_t width = display_.max_width.value_or(TerminalWidth(stdout));
    WriteTable(result, {.rows = display_.max_rows, .width = width}, sink);
  }
}

Script ReadScript(const std::string& file) {
  std::ifstream opened;
  if (file != "-") opened.open(file, std::ios::binary);
  std::istream& input = file == "-" ? std::cin : opened;

  std::string text;
  for (std::array<char, 65536> buffer{}; input;) {
    input.read(buffer.data(), buffer.size());
    text.append(buffer.data(), input.gcount());
  }
  if (input.bad() || !input.eof()) {
    throw DataError("Could not read " + file + ": " + std::generic_category().message(errno));
  }
  return SplitScript(text);
}

}  // namespace upwell::cli
