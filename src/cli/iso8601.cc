#include "cli/iso8601.h"

#include <chrono>
#include <cstdlib>
#include <limits>

namespace upwell::cli {
namespace {

constexpr int64_t kMicrosPerSecond = 1'000'000;

std::string Padded(int64_t number, size_t digits) {
  const std::string text = std::to_string(number);
  return text.size() < digits ? std::string(digits - text.size(), '0') + text : text;
}

std::string Fraction(int64_t micros) {
  if (micros == 0) return "";
  const std::string text = "." + Padded(micros, 6);
  return text.substr(0, text.find_last_not_of('0') + 1);
}

template <typename Integer>
const char* Infinity(Integer value) {
  if (value == std::numeric_limits<Integer>::max()) return "infinity";
  return value == -std::numeric_limits<Integer>::max() ? "-infinity" : nullptr;
}

}  // namespace

std::string ToIso8601(Date date) {
  if (const char* infinity = Infinity(date.days)) return infinity;
  // SQL's years go far past std::chrono's, but the calendar repeats every 400.
  constexpr int32_t kDaysPerCycle = 146'097;
  const std::chrono::year_month_day day{
      std::chrono::sys_days(std::chrono::days(date.days % kDaysPerCycle))};
  const int year = static_cast<int>(day.year()) + date.days / kDaysPerCycle * 400;
  return (year < 0 ? "-" : "") + Padded(std::abs(year), 4) + "-" +
         Padded(static_cast<unsigned>(day.month()), 2) + "-" +
         Padded(static_cast<unsigned>(day.day()), 2);
}

std::string ToIso8601(Time time) {
  const int64_t seconds = time.micros / kMicrosPerSecond;
  return Padded(seconds / 3600, 2) + ":" + Padded(seconds / 60 % 60, 2) + ":" +
         Padded(seconds % 60, 2) + Fraction(time.micros % kMicrosPerSecond);
}

std::string ToIso8601(Timestamp timestamp) {
  if (const char* infinity = Infinity(timestamp.micros)) return infinity;
  const std::chrono::microseconds since_epoch(timestamp.micros);
  const auto days = std::chrono::floor<std::chrono::days>(since_epoch);
  return ToIso8601(Date{static_cast<int32_t>(days.count())}) + "T" +
         ToIso8601(Time{(since_epoch - days).count()}) + (timestamp.with_time_zone ? "Z" : "");
}

std::string ToIso8601(Interval interval) {
  std::string text = "P";
  if (interval.months != 0) text += std::to_string(interval.months) + "M";
  if (interval.days != 0) text += std::to_string(interval.days) + "D";
  if (interval.micros == 0 && text != "P") return text;
  return text + (interval.micros < 0 ? "T-" : "T") +
         std::to_string(std::abs(interval.micros / kMicrosPerSecond)) +
         Fraction(std::abs(interval.micros % kMicrosPerSecond)) + "S";
}

}  // namespace upwell::cli
