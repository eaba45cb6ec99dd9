#include <CLI/CLI.hpp>
#include <algorithm>
#include <clocale>
#include <exception>
#include <string>
#include <string_view>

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
      ->configurable(false)
      ->check([](const std::string& setting) {
        return setting.find('=') == std::string::npos ? "expected NAME=VALUE, not " + setting : "";
      });
  command.add_flag("--read-only", arguments.read_only, "Refuse every write to the database");
  command.add_option("--storage", arguments.storage, "Where a new database keeps its data files")
      ->option_text("URI");
  return command.add_option("DIR", arguments.directory, "A directory, or a postgresql:// URL");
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

void AddServeOptions(CLI::App& command, Arguments& arguments) {
  server::Config& config = arguments.server;
  // A server writes users and jobs.
  command.remove_option(command.get_option("--read-only"));
  command.add_option("--config", arguments.config_file, "Read options and settings from TOML")
      ->option_text("FILE")
      ->configurable(false);
  auto add = [&](const std::string& name, auto& value, const std::string& description) {
    return command.add_option(name, value, description)->capture_default_str();
  };
  const CLI::Validator port = CLI::Range(0, 65535).description("");
  const CLI::Validator count = CLI::Range(1, 100'000).description("");
  const CLI::Validator size = CLI::Range(1024, 1 << 30).description("");
  const CLI::Validator seconds = CLI::Range(0.001, 1e9).description("");
  add("--host", config.host, "The address to listen on; any but loopback needs TLS");
  add("--port", config.port, "For PostgreSQL clients; 0 picks one")->check(port);
  add("--http-port", config.http_port, "For the console and metrics; 0 picks one")->check(port);
  add("--tls-certificate", config.tls_certificate, "A PEM chain, for both ports");
  add("--tls-key", config.tls_key, "Its private key");
  command.add_option("--http-name", config.http_names, "Another host name of the HTTP port")
      ->allow_extra_args(false);
  add("--max-connections", config.max_connections, "PostgreSQL clients at once")->check(count);
  add("--max-message-bytes", config.max_message_bytes, "In one of their messages")->check(size);
  add("--login-timeout-seconds", config.login_timeout_seconds, "To log in")->check(seconds);
  add("--idle-timeout-seconds", config.idle_timeout_seconds, "Between statements")->check(seconds);
  add("--idle-in-transaction-timeout-seconds", config.idle_in_transaction_timeout_seconds,
      "The same, in a transaction")
      ->check(seconds);
  add("--http-max-connections", config.http_max_connections, "HTTP clients at once")->check(count);
  add("--http-timeout-seconds", config.http_timeout_seconds, "For each step of a request")
      ->check(seconds);
  add("--console-login-seconds", config.console_login_seconds, "How long a login lasts")
      ->check(seconds);
}

// Fills in what the command line left out. CLI11 would read a file only for the whole program.
void ReadConfigFile(CLI::App& command, Arguments& arguments) {
  for (const CLI::ConfigItem& item : CLI::ConfigTOML().from_file(arguments.config_file)) {
    if (item.name == "++" || item.name == "--") continue;  // A section starts or ends.
    std::string key = item.fullname();
    if (constexpr std::string_view kSection = "settings."; key.starts_with(kSection)) {
      if (item.inputs.size() != 1) throw CLI::ConfigError(key + " takes one value");
      const std::string setting = key.substr(kSection.size()) + "=" + item.inputs[0];
      arguments.settings.insert(arguments.settings.begin(), setting);  // The last one wins.
      continue;
    }
    std::ranges::replace(key, '_', '-');
    CLI::Option* option = command.get_option_no_throw("--" + key);
    if (!option || !option->get_configurable()) {
      throw CLI::ConfigError(arguments.config_file + " has the unknown key " + item.fullname());
    }
    if (option->empty()) option->add_result(item.inputs)->run_callback();
  }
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

  CLI::App* copy = app.add_subcommand("copy", "Copy a database whole, while others use it");
  copy->add_option("SOURCE", arguments.directory, "A directory, or a postgresql:// URL")
      ->required();
  copy->add_option("DESTINATION", arguments.destination, "The same, with no database")->required();
  copy->add_option("--storage", arguments.storage, "Where the copy keeps its data files")
      ->option_text("URI");

  CLI::App* serve = AddCommand(
      app, "serve", "Run the scheduler, and serve SQL clients and the console", arguments);
  AddServeOptions(*serve, arguments);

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
    if (*serve && arguments.read_only) throw CLI::ValidationError("A server cannot be --read-only");
    if (*serve && serve->count("--config") > 0) ReadConfigFile(*serve, arguments);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageStatus;
  }

  if (*sql) return static_cast<int>(RunSql(arguments));
  if (*verify) return static_cast<int>(RunVerify(arguments));
  if (*load) return static_cast<int>(RunImport(arguments));
  if (*save) return static_cast<int>(RunExport(arguments));
  if (*copy) return static_cast<int>(RunCopy(arguments));
  if (*serve) return static_cast<int>(RunServe(arguments));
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
