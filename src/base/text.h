#pragma once

#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

namespace upwell {

template <typename... Parts>
std::string Concat(const Parts&... parts) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  (out << ... << parts);
  return out.str();
}

// Names match without regard to the case of ASCII letters, as they do in DuckDB.
std::string Lower(std::string_view text);
bool SameName(std::string_view a, std::string_view b);

std::string Join(const std::vector<std::string>& parts, std::string_view separator = ", ");
// Puts `quote` around the text and doubles it inside.
std::string Quote(std::string_view text, char quote);
// Empty unless the whole text is a finite number.
std::optional<double> ParseNumber(std::string_view text);

}  // namespace upwell
