#include <CLI/CLI.hpp>
#include <clocale>
#include <exception>
#include <string>

#include "cli/commands.h"
#include "cli/console.h"
#include "upwell/database.h"

namespace upwell::cli {
namespace {

constexpr int kUsageStatus = 2;

CLI::Option* AddDatabaseOptions(CLI::App& command, Arguments& arguments) {
  command.add_option("--set", arguments.settings, "Override a setting for this process")
      ->option_text("NAME=VALUE")
      ->allow_extra_args(false)
      ->check([](const std::string& setting) {
        return setting.find('=') == std::string::npos ? "expected NAME=VALUE, not " + setting : "";
      });
  command.add_flag("--read-only", arguments.read_only, "Refuse every write to the database");
  return command.add_option("DIR", arguments.directory, "The database's directory");
}

void AddFormatOption(CLI::App& command, Arguments& arguments) {
  command
      .add_option_function<std::string>(
          "--format", [&](const std::string& name) { arguments.format = FormatsByName().at(name); },
          "How results are printed; the default is table")
      ->option_text("table|csv|json")
      ->check(CLI::IsMember(FormatsByName()));
}

CLI::App* AddCommand(CLI::App& app, const std::string& name, const std::string& description,
                     Arguments& arguments) {
  CLI::App* command = app.add_subcommand(name, description);
  AddDatabaseOptions(*command, arguments)->required();
  return command;
}

int Main(int argc, char** argv) {
  Arguments arguments;
  CLI::App app(
      "Versioned tables whose computed columns and views refresh themselves.\n"
      "Given only DIR, opens a shell on that database and runs its scheduler.",
      "upwell");
  app.set_version_flag("--version", std::string("upwell ") + Version());
  app.require_subcommand(0, 1);
  CLI::Option* shell_directory = AddDatabaseOptions(app, arguments);
  AddFormatOption(app, arguments);

  CLI::App* sql = AddCommand(app, "sql", "Run statements, stopping at the first error", arguments);
  CLI::Option* text = sql->add_option("SQL", arguments.sql, "Statements, or - for standard input");
  sql->add_option("-f,--file", arguments.script_file, "Read the statements from a file")
      ->option_text("FILE")
      ->excludes(text);
  AddFormatOption(*sql, arguments);

  CLI::App* verify = AddCommand(app, "verify", "Check every file and invariant", arguments);

  CLI::App* load = AddCommand(app, "import", "Add files to a table, in one commit", arguments);
  load->add_option("TABLE", arguments.table, "Created if it is absent")->required();
  load->add_option("FILE", arguments.import_files, "Their endings give the format")->required();
  load->add_option("--options", arguments.reader_options,
                   "For DuckDB's reader, as in \"delim = ';', skip = 1\"");

  CLI::App* save = AddCommand(app, "export", "Write a table or a view to a file", arguments);
  save->add_option("TABLE", arguments.table, "The table or view")->required();
  save->add_option("FILE", arguments.export_file, "Its ending gives the format")->required();

  // Without this, asking for help would create a database named "help".
  CLI::App* help = app.add_subcommand("help")->group("");

  try {
    app.parse(argc, argv);
    const bool has_command = !app.get_subcommands().empty();
    if (*help || argc == 1) {
      app.clear();
      Print(app.help());
      return argc == 1 ? kUsageStatus : 0;
    }
    if (has_command && *shell_directory) throw CLI::ValidationError("DIR goes after the command");
    if (arguments.directory.empty()) throw CLI::RequiredError("DIR");
    if (*sql && !*text && !arguments.script_file) throw CLI::RequiredError("SQL, - or -f FILE");
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageStatus;
  }

  if (*sql) return static_cast<int>(RunSql(arguments));
  if (*verify) return static_cast<int>(RunVerify(arguments));
  if (*load) return static_cast<int>(RunImport(arguments));
  if (*save) return static_cast<int>(RunExport(arguments));
  return static_cast<int>(RunShell(arguments));
}

}  // namespace
}  // namespace upwell::cli

int main(int argc, char** argv) {
  // Statements and results are UTF-8, whatever the user's locale.
  std::setlocale(LC_CTYPE, "C.UTF-8");
  try {
    return upwell::cli::Main(argc, argv);
  } catch (const std::exception& error) {
    upwell::cli::Say(std::string("Error: ") + error.what());
    return static_cast<int>(upwell::cli::Outcome::kFailed);
  }
}
