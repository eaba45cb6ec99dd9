#pragma once

#include <cstddef>
#include <cstdio>
#include <string_view>

namespace upwell::cli {

bool IsTerminal(FILE* stream);
size_t TerminalWidth(FILE* stream);

// Results go to standard output, at once. Throws StorageError if they cannot be written.
void Print(std::string_view text);
// All else goes to standard error as one or more lines, with control characters escaped.
void Say(std::string_view message);

}  // namespace upwell::cli
