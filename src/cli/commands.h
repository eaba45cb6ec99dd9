#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/formats.h"
#include "cli/runner.h"
#include "server/config.h"

// One function for each way to call the program. They throw if the database cannot be opened.
namespace upwell::cli {

struct Arguments {
  std::string directory;  // Or a catalog's URL.
  std::string storage;
  std::vector<std::string> settings;  // Each is NAME=VALUE.
  bool read_only = false;
  Format format = Format::kTable;

  std::string sql;
  std::optional<std::string> script_file;

  std::string table;
  std::vector<std::string> import_files;
  std::string reader_options;
  std::string export_file;
  std::string destination;

  server::Config server;
  std::string config_file;
};

Outcome RunShell(const Arguments& arguments);
Outcome RunSql(const Arguments& arguments);
Outcome RunVerify(const Arguments& arguments);
Outcome RunImport(const Arguments& arguments);
Outcome RunExport(const Arguments& arguments);
Outcome RunCopy(const Arguments& arguments);
Outcome RunServe(const Arguments& arguments);

}  // namespace upwell::cli
