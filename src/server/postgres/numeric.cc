// A binary numeric is a count of digits in base 10,000, the power of the first, a sign, the number
// of decimal places, and then the digits.

#include <algorithm>
#include <vector>

#include "server/postgres/bytes.h"
#include "server/postgres/values.h"
#include "upwell/sqlstate.h"

namespace upwell::server::postgres {
namespace {

constexpr uint16_t kNegative = 0x4000;
constexpr uint16_t kNan = 0xC000;
constexpr uint16_t kInfinity = 0xD000;
constexpr uint16_t kNegativeInfinity = 0xF000;
constexpr int kGroup = 4;

}  // namespace

void AppendNumeric(std::string& out, std::string_view digits) {
  bool is_negative = digits.starts_with('-');
  digits.remove_prefix(is_negative ? 1 : 0);
  std::string_view whole = digits.substr(0, digits.find('.'));
  std::string_view fraction = digits.substr(std::min(digits.size(), whole.size() + 1));
  auto padding = [](std::string_view part) { return std::string(-part.size() % kGroup, '0'); };
  std::string padded = padding(whole).append(whole).append(fraction) + padding(fraction);

  std::vector<int16_t> groups;
  auto weight = static_cast<int64_t>(whole.size() + kGroup - 1) / kGroup - 1;
  if (weight > INT16_MAX)
    throw DataError("The number is too large for a numeric.", sqlstate::kNumberOutOfRange);
  for (size_t i = 0; i < padded.size(); i += kGroup) {
    auto group = static_cast<int16_t>(std::stoi(padded.substr(i, kGroup)));
    if (groups.empty() && group == 0) {
      --weight;
    } else {
      groups.push_back(group);
    }
  }
  while (!groups.empty() && groups.back() == 0) groups.pop_back();
  AppendNumber(out, static_cast<uint16_t>(groups.size()));
  AppendNumber(out, static_cast<int16_t>(groups.empty() ? 0 : weight));
  AppendNumber(out, is_negative ? kNegative : uint16_t{0});
  AppendNumber(out, static_cast<uint16_t>(fraction.size()));
  for (int16_t group : groups) AppendNumber(out, group);
}

std::string ReadNumeric(std::string_view bytes) {
  // So that a few bytes cannot stand for a great many digits.
  constexpr int kMaxDigits = 1000;
  ByteReader in(bytes, "A binary numeric", sqlstate::kInvalidBinary);
  std::vector<uint16_t> groups(in.Number<uint16_t>());
  int weight = in.Number<int16_t>();
  auto sign = in.Number<uint16_t>();
  int scale = in.Number<uint16_t>();
  for (uint16_t& group : groups) {
    if (group = in.Number<uint16_t>(); group > 9999) in.Fail();
  }
  in.ExpectEnd();
  if (sign == kNan) return "NaN";
  if (sign == kInfinity) return "Infinity";
  if (sign == kNegativeInfinity) return "-Infinity";
  if (sign != 0 && sign != kNegative) in.Fail();
  if (weight * kGroup > kMaxDigits || scale > kMaxDigits) {
    throw DataError("A numeric may have 1000 digits on each side of its point.",
                    sqlstate::kNumberOutOfRange);
  }

  auto digits_at = [&](int power) {
    auto index = static_cast<size_t>(weight - power);
    return std::to_string(10'000 + (index < groups.size() ? groups[index] : 0)).substr(1);
  };
  std::string whole;
  std::string fraction;
  for (int power = std::max(weight, 0); power >= 0; --power) whole += digits_at(power);
  for (int power = -1; std::ssize(fraction) < scale; --power) fraction += digits_at(power);
  whole.erase(0, std::min(whole.find_first_not_of('0'), whole.size() - 1));
  return (sign == kNegative ? "-" : "") + whole + (scale > 0 ? "." : "") +
         fraction.substr(0, scale);
}

}  // namespace upwell::server::postgres
