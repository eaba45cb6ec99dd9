#include <algorithm>
#include <cctype>
#include <charconv>

#include "server/postgres/values.h"
#include "upwell/error.h"
#include "upwell/sqlstate.h"

namespace upwell::server::postgres {
namespace {

constexpr std::string_view kSpace = " \t\n\r\v\f";
constexpr std::string_view kDigits = "0123456789";
constexpr size_t kNowhere = std::string_view::npos;
constexpr int kMaxDimensions = 6;

[[noreturn]] void Fail(const char* what) {
  throw DataError(std::string("A parameter is not a valid ") + what + ".", sqlstate::kInvalidText);
}

std::string_view Trim(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kSpace)));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

bool IsAnyOf(std::string_view text, std::initializer_list<std::string_view> words) {
  auto lower = [](unsigned char c) { return std::tolower(c); };
  return std::ranges::any_of(words, [&](std::string_view word) {
    return std::ranges::equal(text, word, {}, lower, lower);
  });
}

template <typename Number, typename... Base>
std::optional<Number> TryNumber(std::string_view text, Base... base) {
  Number number{};
  auto [end, error] = std::from_chars(text.begin(), text.end(), number, base...);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

Value ReadNumber(std::string_view text, PostgresOid type) {
  text = Trim(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  if (type == PostgresOid::kFloat4 || type == PostgresOid::kFloat8) {
    if (auto number = TryNumber<double>(text)) return *number;
    Fail("number");
  }
  if (auto number = TryNumber<int64_t>(text)) return *number;
  if (type != PostgresOid::kNumeric) Fail("integer");
  size_t first_digit = text.starts_with('-') ? 1 : 0;
  if (text.size() > first_digit && text.find_first_not_of(kDigits, first_digit) == kNowhere) {
    return BigInteger{std::string(text)};
  }
  if (!TryNumber<double>(text)) Fail("number");
  return Decimal{std::string(text)};
}

bool ReadBool(std::string_view text) {
  if (IsAnyOf(text, {"t", "true", "y", "yes", "on", "1"})) return true;
  if (IsAnyOf(text, {"f", "false", "n", "no", "off", "0"})) return false;
  Fail("boolean");
}

Blob ReadBytea(std::string_view text) {
  Blob blob;
  auto take_byte = [&](size_t skipped, size_t digits, int base) {
    auto byte = TryNumber<uint8_t>(text.substr(skipped, digits), base);
    if (!byte || text.size() < skipped + digits) Fail("bytea");
    blob.bytes += static_cast<char>(*byte);
    text.remove_prefix(skipped + digits);
  };
  if (text.starts_with("\\x")) {
    for (text.remove_prefix(2); !text.empty();) take_byte(0, 2, 16);
  }
  while (!text.empty()) {
    if (text.front() == '\\' && !text.starts_with("\\\\")) {
      take_byte(1, 3, 8);
    } else {
      blob.bytes += text.front();
      text.remove_prefix(text.front() == '\\' ? 2 : 1);
    }
  }
  return blob;
}

// JDBC sends a date as "2024-01-31 +01".
bool IsDateWithZone(std::string_view text) {
  return text.size() > 12 && text[4] == '-' && text[7] == '-' && text[10] == ' ' &&
         (text[11] == '+' || text[11] == '-');
}

Value ReadScalar(std::string_view text, PostgresOid type) {
  using enum PostgresOid;
  switch (type) {
    case kBool:
      return ReadBool(Trim(text));
    case kInt2:
    case kInt4:
    case kInt8:
    case kOid:
    case kFloat4:
    case kFloat8:
    case kNumeric:
      return ReadNumber(text, type);
    case kBytea:
      return ReadBytea(text);
    case kDate:
      return std::string(IsDateWithZone(text) ? text.substr(0, 10) : text);
    case kInterval: {
      std::string unsigned_parts(text);
      std::erase(unsigned_parts, '+');
      return unsigned_parts;
    }
    default:
      return std::string(text);
  }
}

// Reads PostgreSQL's {a,"b c",NULL}.
class ArrayReader {
 public:
  ArrayReader(std::string_view text, PostgresOid element) : rest_(Trim(text)), element_(element) {}

  Value Whole() {
    if (!Accept('{')) Fail("array");
    Value list = Items(1);
    if (!rest_.empty()) Fail("array");
    return list;
  }

 private:
  bool Accept(char mark) {
    rest_ = Trim(rest_);
    if (!rest_.starts_with(mark)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  char Next() {
    if (rest_.empty()) Fail("array");
    char next = rest_.front();
    rest_.remove_prefix(1);
    return next;
  }

  Value Items(int depth) {
    if (depth > kMaxDimensions) Fail("array");
    List list;
    if (Accept('}')) return list;
    do {
      list.items.push_back(Accept('{') ? Items(depth + 1) : Accept('"') ? Quoted() : Bare());
    } while (Accept(','));
    if (!Accept('}')) Fail("array");
    return list;
  }

  Value Quoted() {
    std::string item;
    for (char c = Next(); c != '"'; c = Next()) item += c == '\\' ? Next() : c;
    return ReadScalar(item, element_);
  }

  Value Bare() {
    std::string item;
    while (!rest_.starts_with(',') && !rest_.starts_with('}')) {
      char c = Next();
      item += c == '\\' ? Next() : c;
    }
    if (item.empty()) Fail("array");
    return IsAnyOf(Trim(item), {"NULL"}) ? Value() : ReadScalar(Trim(item), element_);
  }

  std::string_view rest_;
  PostgresOid element_;
};

}  // namespace

Value ReadText(std::string_view text, PostgresType type) {
  return type.is_array ? ArrayReader(text, type.element).Whole() : ReadScalar(text, type.element);
}

bool DependsOnType(std::string_view text) {
  return text.starts_with('{') || text.starts_with("\\x") || IsDateWithZone(text);
}

}  // namespace upwell::server::postgres
