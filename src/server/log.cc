#include "server/log.h"

#include <array>
#include <cstdio>
#include <ctime>
#include <string>

#include "server/json.h"
#include "upwell/clock.h"

namespace upwell::server {
namespace {

std::string TimeNow() {
  const auto millis =
      std::chrono::floor<std::chrono::milliseconds>(Clock::System()->Now().time_since_epoch());
  const time_t seconds = millis.count() / 1000;
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%FT%T.", &parts);
  return text.data() + std::to_string(1000 + (millis.count() % 1000)).substr(1) + "Z";
}

}  // namespace

void Log(Level level, std::string_view event, std::initializer_list<LogField> fields) {
  constexpr std::array kLevels = {"info", "warning", "error"};
  Json line = {
      {"time", TimeNow()}, {"level", kLevels.at(static_cast<size_t>(level))}, {"event", event}};
  for (const auto& [name, value] : fields) line[name] = ToJson(value);
  std::fputs((ToText(line) + "\n").c_str(), stderr);
}

}  // namespace upwell::server
