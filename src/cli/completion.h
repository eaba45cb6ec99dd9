#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "upwell/connection.h"

namespace upwell::cli {

struct Completion {
  // The end of the line that was being typed, and what to put in its place.
  std::string word;
  std::string replacement;
  std::vector<std::string> choices;
};

// Completes the last word of `line` as a name in the database, or failing that as a keyword, or
// else as a function. Where a statement takes a setting, it completes that. A dot that starts
// the line begins one of `commands`.
Completion Complete(Connection& connection, std::string_view line,
                    const std::vector<std::string>& commands);

}  // namespace upwell::cli
