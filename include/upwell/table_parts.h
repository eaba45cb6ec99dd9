#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace upwell {

// One version of a table, divided so that other processes can read it with ReadTablePart.
struct TableParts {
  struct Part {
    std::string description;
    int64_t rows = 0;
    int64_t bytes = 0;  // Roughly, once it is read.
  };
  std::vector<Part> parts;  // In the order of the rows.
  std::vector<std::string> notices;
  // Keeps VACUUM off the version's files, while the database is open.
  std::shared_ptr<void> pin;
};

}  // namespace upwell
