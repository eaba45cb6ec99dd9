// Runs a script through the C++ library, and reads its last result.
//
//   client DIRECTORY SQL [NAME VALUE]...

#include <exception>
#include <iostream>
#include <string>
#include <vector>

#include "upwell/upwell.h"

int main(int argc, char** argv) {
  try {
    const std::vector<std::string> arguments(argv + 1, argv + argc);
    upwell::Options options;
    for (size_t i = 2; i < arguments.size(); i += 2) {
      options.settings[arguments.at(i)] = arguments.at(i + 1);
    }
    upwell::Database database(arguments.at(0), options);
    upwell::Connection connection = database.Connect();
    upwell::Result result = connection.Execute(arguments.at(1));
    constexpr size_t kBatchRows = 2048;
    while (!result.NextRows(kBatchRows).empty()) {
    }
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
