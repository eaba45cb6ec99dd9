#include "support/text.h"

#include <algorithm>
#include <cctype>

namespace upwell::test {

Lines ReadLines(Result& result) {
  Lines lines;
  for (auto rows = result.NextTextRows(); !rows.empty(); rows = result.NextTextRows()) {
    for (const TextRow& row : rows) {
      Lines cells;
      for (const auto& cell : row) {
        cells.push_back(cell == "" ? "(empty)" : cell.value_or("NULL"));
      }
      lines.push_back(Join(cells, "\t"));
    }
  }
  return lines;
}

std::string Join(const Lines& lines, std::string_view separator) {
  std::string text;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (i > 0) text += separator;
    text += lines[i];
  }
  return text;
}

bool ContainsIgnoringCase(std::string_view text, std::string_view part) {
  auto same = [](unsigned char a, unsigned char b) { return std::tolower(a) == std::tolower(b); };
  return std::search(text.begin(), text.end(), part.begin(), part.end(), same) != text.end();
}

std::string ReplaceAll(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

}  // namespace upwell::test
