#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "upwell/result.h"

namespace upwell::test {

using Lines = std::vector<std::string>;

// Reads the result to its end, as one line for each row with tabs between the cells.
Lines ReadLines(Result& result);
std::string Join(const Lines& lines, std::string_view separator = "\n");
bool ContainsIgnoringCase(std::string_view text, std::string_view part);
std::string ReplaceAll(std::string text, std::string_view from, std::string_view to);

}  // namespace upwell::test
