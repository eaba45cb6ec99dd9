#include <strings.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cmath>
#include <limits>

#include "server/postgres/values.h"

namespace upwell::server::postgres {
namespace {

constexpr int64_t kSecondMicros = 1'000'000;

template <typename... Arguments>
void AppendChars(std::string& out, Arguments... arguments) {
  std::array<char, 40> text;
  out.append(text.data(), std::to_chars(text.begin(), text.end(), arguments...).ptr);
}

void AppendPadded(std::string& out, uint64_t number, size_t width) {
  size_t start = out.size();
  AppendChars(out, number);
  if (size_t size = out.size() - start; size < width) out.insert(start, width - size, '0');
}

template <typename Float>
void AppendFloat(std::string& out, Float number) {
  if (!std::isfinite(number)) {
    out += std::isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity";
    return;
  }
  constexpr Float kLargestPlain = sizeof(Float) == 4 ? 1e6 : 1e15;
  Float size = std::abs(number);
  bool is_plain = size == 0 || (size >= Float{1e-4} && size < kLargestPlain);
  AppendChars(out, number, is_plain ? std::chars_format::fixed : std::chars_format::scientific);
}

int64_t FloorDivide(int64_t number, int64_t by) { return number / by - (number % by < 0 ? 1 : 0); }

// Returns the suffix for its era.
const char* AppendDate(std::string& out, int64_t days) {
  // The calendar repeats after 400 years, which brings any date within std::chrono's range.
  constexpr int64_t kCycleDays = 146'097;
  int64_t cycles = FloorDivide(days, kCycleDays);
  std::chrono::year_month_day date{
      std::chrono::sys_days(std::chrono::days(days - cycles * kCycleDays))};
  int64_t year = static_cast<int>(date.year()) + 400 * cycles;
  AppendPadded(out, year > 0 ? year : 1 - year, 4);
  AppendPadded(out += '-', static_cast<unsigned>(date.month()), 2);
  AppendPadded(out += '-', static_cast<unsigned>(date.day()), 2);
  return year > 0 ? "" : " BC";
}

void AppendTime(std::string& out, uint64_t micros) {
  uint64_t seconds = micros / kSecondMicros;
  AppendPadded(out, seconds / 3600, 2);
  AppendPadded(out += ':', seconds / 60 % 60, 2);
  AppendPadded(out += ':', seconds % 60, 2);
  if (micros % kSecondMicros == 0) return;
  AppendPadded(out += '.', micros % kSecondMicros, 6);
  out.resize(out.find_last_not_of('0') + 1);
}

template <typename Count>
bool AppendIfInfinite(std::string& out, Count count) {
  constexpr Count kInfinity = std::numeric_limits<Count>::max();
  if (count != kInfinity && count != -kInfinity) return false;
  out += count > 0 ? "infinity" : "-infinity";
  return true;
}

bool NeedsQuotes(std::string_view item) {
  return item.empty() || item.find_first_of("{},\"\\ \t\n\r\v\f") != std::string_view::npos ||
         (item.size() == 4 && strcasecmp(std::string(item).c_str(), "NULL") == 0);
}

struct Writer {
  std::string& out;
  PostgresOid type;

  void operator()(std::monostate /*null*/) const { out += "NULL"; }
  void operator()(bool flag) const { out += flag ? 't' : 'f'; }
  void operator()(int64_t number) const { AppendChars(out, number); }
  void operator()(double number) const {
    type == PostgresOid::kFloat4 ? AppendFloat(out, static_cast<float>(number))
                                 : AppendFloat(out, number);
  }
  void operator()(const std::string& text) const { out += text; }
  void operator()(const BigInteger& number) const { out += number.digits; }
  void operator()(const Decimal& number) const {
    size_t start = out.size() + (number.digits.starts_with('-') ? 1 : 0);
    out += number.digits;
    if (out[start] == '.') out.insert(start, 1, '0');
  }
  void operator()(const Uuid& id) const { out += id.text; }
  void operator()(const Blob& blob) const {
    constexpr std::string_view kDigits = "0123456789abcdef";
    out += "\\x";
    for (unsigned char byte : blob.bytes) (out += kDigits[byte >> 4]) += kDigits[byte & 15];
  }
  void operator()(Date date) const {
    if (!AppendIfInfinite(out, date.days)) out += AppendDate(out, date.days);
  }
  void operator()(Time time) const { AppendTime(out, time.micros); }
  void operator()(Timestamp time) const {
    if (AppendIfInfinite(out, time.micros)) return;
    const char* era = AppendDate(out, FloorDivide(time.micros, kDayMicros));
    AppendTime(out += ' ', (time.micros % kDayMicros + kDayMicros) % kDayMicros);
    out.append(time.with_time_zone ? "+00" : "").append(era);
  }
  void operator()(Interval span) const {
    size_t start = out.size();
    bool follows_negative = false;
    auto begin_part = [&](int64_t count) {
      if (out.size() > start) out += ' ';
      if (count > 0 && follows_negative) out += '+';
      follows_negative = count < 0;
    };
    for (auto [count, unit] :
         {std::pair(span.months / 12, " year"), {span.months % 12, " mon"}, {span.days, " day"}}) {
      if (count == 0) continue;
      begin_part(count);
      AppendChars(out, count);
      out.append(unit).append(count == 1 ? "" : "s");
    }
    if (span.micros == 0 && out.size() > start) return;
    begin_part(span.micros);
    auto micros = static_cast<uint64_t>(span.micros);
    AppendTime(out += span.micros < 0 ? "-" : "", span.micros < 0 ? -micros : micros);
  }
  void operator()(const List& list) const {
    out += '{';
    std::string item;
    for (const Value& value : list.items) {
      if (&value != list.items.data()) out += ',';
      item.clear();
      std::visit(Writer{item, type}, value.variant());
      if (value.is_null() || !NeedsQuotes(item)) {
        out += item;
        continue;
      }
      out += '"';
      for (char c : item) (out += c == '"' || c == '\\' ? "\\" : "") += c;
      out += '"';
    }
    out += '}';
  }
  // These reach the client as the text that the query's own cast gives.
  void operator()(const Struct& /*record*/) const { throw std::bad_variant_access(); }
  void operator()(const Map& /*map*/) const { throw std::bad_variant_access(); }
};

}  // namespace

void AppendText(std::string& out, const Value& value, PostgresType type) {
  std::visit(Writer{out, type.element}, value.variant());
}

}  // namespace upwell::server::postgres
