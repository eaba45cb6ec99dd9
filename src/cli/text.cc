#include "cli/text.h"

#include <array>
#include <cstdio>
#include <cwchar>

namespace upwell::cli {
namespace {

struct Character {
  std::string_view bytes;
  wchar_t code = 0;
  bool is_valid = true;
};

Character TakeCharacter(std::string_view& text) {
  Character character{text.substr(0, 1), static_cast<unsigned char>(text[0])};
  if (character.code >= 0x80) {
    std::mbstate_t state{};
    const size_t size = std::mbrtowc(&character.code, text.data(), text.size(), &state);
    character.is_valid = size <= text.size();
    if (character.is_valid) character.bytes = text.substr(0, size);
  }
  text.remove_prefix(character.bytes.size());
  return character;
}

bool IsControl(wchar_t code) {
  const bool breaks_or_reorders =
      (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || breaks_or_reorders;
}

std::string SpellOut(wchar_t code) {
  if (code == '\n') return "\\n";
  if (code == '\r') return "\\r";
  if (code == '\t') return "\\t";
  std::array<char, 16> text{};
  std::snprintf(text.data(), text.size(), code < 0x100 ? "\\x%02x" : "\\u%04x",
                static_cast<unsigned>(code));
  return text.data();
}

std::string EscapeControls(std::string_view text, bool keep_lines) {
  std::string escaped;
  while (!text.empty()) {
    const Character next = TakeCharacter(text);
    if ((next.is_valid && !IsControl(next.code)) || (keep_lines && next.code == '\n')) {
      escaped += next.bytes;
    } else {
      escaped += SpellOut(next.code);
    }
  }
  return escaped;
}

size_t CharacterWidth(wchar_t code) {
  // Negative for a character newer than the C library.
  const int width = wcwidth(code);
  return width < 0 ? 1 : width;
}

}  // namespace

std::string Escape(std::string_view text) { return EscapeControls(text, false); }

std::string EscapeLines(std::string_view text) { return EscapeControls(text, true); }

size_t Width(std::string_view text) {
  size_t width = 0;
  while (!text.empty()) width += CharacterWidth(TakeCharacter(text).code);
  return width;
}

std::string Elide(std::string_view text, size_t width) {
  if (Width(text) <= width) return std::string(text);
  std::string kept;
  for (size_t used = 0;;) {
    const Character next = TakeCharacter(text);
    used += CharacterWidth(next.code);
    if (used >= width) return kept + "…";
    kept += next.bytes;
  }
}

std::string Repeat(std::string_view text, size_t times) {
  std::string repeated;
  for (size_t i = 0; i < times; ++i) repeated += text;
  return repeated;
}

std::string_view WithoutByteOrderMark(std::string_view text) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

std::string FormatNumber(int64_t number) {
  std::string digits = std::to_string(number);
  const size_t sign = number < 0 ? 1 : 0;
  for (size_t end = digits.size(); end > sign + 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

std::string FormatCount(int64_t count, std::string_view noun) {
  return FormatNumber(count) + " " + std::string(noun) + (count == 1 ? "" : "s");
}

std::string FormatElapsed(std::chrono::duration<double> elapsed) {
  const double seconds = elapsed.count();
  std::array<char, 32> text{};
  if (seconds < 1) {
    std::snprintf(text.data(), text.size(), "%.1f ms", seconds * 1000);
  } else {
    std::snprintf(text.data(), text.size(), "%.2f s", seconds);
  }
  return text.data();
}

}  // namespace upwell::cli
