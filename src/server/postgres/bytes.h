#pragma once

// The protocol's big-endian numbers and zero-ended strings.

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "upwell/error.h"

namespace upwell::server::postgres {

// Reads within its bytes. Where they run out it throws DataError, with the given SQLSTATE.
class ByteReader {
 public:
  ByteReader(std::string_view bytes, const char* subject, std::string_view sqlstate)
      : rest_(bytes), subject_(subject), sqlstate_(sqlstate) {}

  std::string_view Bytes(size_t count) {
    if (count > rest_.size()) Fail();
    std::string_view bytes = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return bytes;
  }
  template <std::integral T>
  T Number() {
    uint64_t bits = 0;
    for (char byte : Bytes(sizeof(T))) bits = bits << 8 | static_cast<uint8_t>(byte);
    return static_cast<T>(bits);
  }
  std::string_view String() {
    std::string_view text = Bytes(rest_.find('\0'));
    Bytes(1);
    return text;
  }
  // Bytes after their length, which is -1 for NULL.
  std::optional<std::string_view> Field() {
    auto length = Number<int32_t>();
    if (length == -1) return std::nullopt;
    return Bytes(static_cast<uint32_t>(length));
  }
  std::string_view Rest() { return Bytes(rest_.size()); }

  void ExpectEnd() const {
    if (!rest_.empty()) Fail();
  }
  [[noreturn]] void Fail() const {
    throw DataError(std::string(subject_) + " is malformed.", sqlstate_);
  }

 private:
  std::string_view rest_;
  const char* subject_;
  std::string_view sqlstate_;
};

template <std::integral T>
void WriteNumber(char* to, T number) {
  for (size_t i = 0; i < sizeof(T); ++i) {
    to[i] = static_cast<char>(static_cast<uint64_t>(number) >> (8 * (sizeof(T) - 1 - i)));
  }
}

template <std::integral T>
void AppendNumber(std::string& out, T number) {
  char bytes[sizeof(T)];
  WriteNumber(bytes, number);
  out.append(bytes, sizeof(T));
}

// A zero inside the text would end it early, so it is cut there.
inline void AppendString(std::string& out, std::string_view text) {
  out.append(text.substr(0, text.find('\0'))).push_back('\0');
}

// Appends a length, and then the bytes that `fill` appends. `extra` is added to the length.
template <typename Fill>
void AppendSized(std::string& out, const Fill& fill, size_t extra = 0) {
  size_t start = out.size();
  out.append(sizeof(int32_t), '\0');
  fill();
  size_t length = out.size() - start - sizeof(int32_t) + extra;
  if (length > INT32_MAX) throw LimitError("A row may be 2 GiB at most.");
  WriteNumber(&out[start], static_cast<int32_t>(length));
}

}  // namespace upwell::server::postgres
