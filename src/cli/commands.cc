#include "cli/commands.h"

#include <algorithm>

#include "cli/console.h"
#include "cli/shell.h"
#include "cli/text.h"
#include "server/serve.h"
#include "upwell/database.h"

namespace upwell::cli {
namespace {

// A command that exits at once starts no background work.
Options ToOptions(const Arguments& arguments) {
  Options options{.scheduler = false, .read_only = arguments.read_only};
  options.storage = arguments.storage;
  options.create_if_missing = !arguments.read_only;
  for (const std::string& setting : arguments.settings) {
    const size_t equals = setting.find('=');
    options.settings[setting.substr(0, equals)] = setting.substr(equals + 1);
  }
  return options;
}

void SayIfCreated(const Database& database, const Arguments& arguments) {
  if (database.was_created()) {
    Say("Created a new database in " + ShownLocation(arguments.directory) + ".");
  }
}

}  // namespace

Outcome RunShell(const Arguments& arguments) {
  Options options = ToOptions(arguments);
  options.scheduler = !arguments.read_only;
  Database database(arguments.directory, options);
  SayIfCreated(database, arguments);
  return Shell(database, arguments.format).Run();
}

Outcome RunSql(const Arguments& arguments) {
  const std::optional<std::string> file = arguments.sql == "-" ? "-" : arguments.script_file;
  const Script script = file ? ReadScript(*file) : SplitScript(arguments.sql);
  Origin origin;
  if (file) {
    origin.name = file == "-" ? "standard input" : *file;
  } else if (script.statements.size() > 1) {
    origin.name = "the script";
  }

  Database database(arguments.directory, ToOptions(arguments));
  if (IsTerminal(stderr)) SayIfCreated(database, arguments);
  Runner runner(database.Connect());
  runner.display().format = arguments.format;
  const Outcome outcome = runner.RunScript(script, origin);
  return std::max(outcome, runner.Finish());
}

Outcome RunVerify(const Arguments& arguments) {
  Options options = ToOptions(arguments);
  options.read_only = true;
  options.create_if_missing = false;
  const std::vector<std::string> faults = Database(arguments.directory, options).Verify();
  for (const std::string& fault : faults) Print(EscapeLines(fault) + "\n");
  if (!faults.empty()) {
    Say("Error: The database is damaged: " + FormatCount(std::ssize(faults), "fault") + ".");
    return Outcome::kFailed;
  }
  Print("OK: no faults found.\n");
  return Outcome::kSucceeded;
}

Outcome RunImport(const Arguments& arguments) {
  Database database(arguments.directory, ToOptions(arguments));
  if (IsTerminal(stderr)) SayIfCreated(database, arguments);
  Runner runner(database.Connect());
  return runner.RunTransfer(
      [&] {
        return runner.connection().Import(arguments.table, arguments.import_files,
                                          arguments.reader_options);
      },
      "imported into " + arguments.table);
}

Outcome RunExport(const Arguments& arguments) {
  Options options = ToOptions(arguments);
  options.create_if_missing = false;
  Database database(arguments.directory, options);
  Runner runner(database.Connect());
  return runner.RunTransfer(
      [&] { return runner.connection().Export(arguments.table, arguments.export_file); },
      "exported to " + arguments.export_file);
}

Outcome RunCopy(const Arguments& arguments) {
  Database(arguments.directory, {.read_only = true})
      .CopyTo(arguments.destination, arguments.storage);
  Print("Copied to " + ShownLocation(arguments.destination) + ", and verified.\n");
  return Outcome::kSucceeded;
}

Outcome RunServe(const Arguments& arguments) {
  server::Serve(arguments.directory, ToOptions(arguments), arguments.server);
  return Outcome::kSucceeded;
}

}  // namespace upwell::cli
