#pragma once

#include <exception>
#include <string>

#include "storage/data_file.h"
#include "upwell/error.h"

namespace upwell {

// Runs `read`, and blames the file for any failure but a limit's.
template <typename Read>
auto NamingTheFile(const DataFile& file, const Read& read) {
  try {
    return read();
  } catch (const LimitError&) {
    throw;
  } catch (const std::exception& error) {
    std::string name = file.path.empty() ? "data inlined in the catalog" : "data file " + file.path;
    throw StorageError("Could not read " + name + ": " + error.what());
  }
}

}  // namespace upwell
