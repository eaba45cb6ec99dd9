#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

// UTF-8 text as a terminal shows it. These need a UTF-8 locale, which main sets.
namespace upwell::cli {

// Spells out whatever would move the cursor or reorder the line, as in \n and \x1b.
std::string Escape(std::string_view text);
// The same, but keeps line breaks.
std::string EscapeLines(std::string_view text);

// In terminal cells.
size_t Width(std::string_view text);
// Shortens `text` to `width` cells at most, marking the cut.
std::string Elide(std::string_view text, size_t width);
std::string Repeat(std::string_view text, size_t times);

std::string_view WithoutByteOrderMark(std::string_view text);
inline bool StartsCharacter(char byte) { return (byte & 0xc0) != 0x80; }

// "1,234"
std::string FormatNumber(int64_t number);
// "1 row", "1,234 rows"
std::string FormatCount(int64_t count, std::string_view noun);
// "3.2 ms", "1.25 s"
std::string FormatElapsed(std::chrono::duration<double> elapsed);

}  // namespace upwell::cli
