#include "server/postgres/settings.h"

#include <regex>

#include "server/postgres/replies.h"
#include "upwell/sqlstate.h"

namespace upwell::server::postgres {
namespace {

constexpr size_t kMaxValueBytes = 256;

void Check(const PostgresSetting& setting, const std::string& value) {
  std::string name(setting.name);
  if (setting.accepts.empty())
    throw InvalidStatementError(name + " cannot be changed.", sqlstate::kFixedSetting);
  if (value.size() > kMaxValueBytes) {
    throw LimitError(name + " may be " + std::to_string(kMaxValueBytes) + " bytes at most.");
  }
  std::string pattern(setting.accepts);
  if (!std::regex_match(value, std::regex(pattern, std::regex::icase))) {
    throw DataError(name + " cannot be " + QuoteText(value) + ". It must match " + pattern,
                    sqlstate::kInvalidParameterValue);
  }
}

}  // namespace

std::string Settings::Get(const PostgresSetting& setting) const {
  for (const Values* values : {&local_, &session_}) {
    if (auto found = values->find(setting.name); found != values->end()) return found->second;
  }
  return setting.value;
}

std::string Settings::Get(std::string_view name) const { return Get(*FindPostgresSetting(name)); }

void Settings::Set(std::string_view name, const std::optional<std::string>& value, bool is_local) {
  const PostgresSetting& setting = *FindPostgresSetting(name);
  if (value) Check(setting, *value);
  if (!setting.keeps_value) return;
  auto initial = initial_.find(setting.name);
  local_.erase(setting.name);
  (is_local ? local_ : session_)[setting.name] =
      value.value_or(initial == initial_.end() ? setting.value : initial->second);
}

void Settings::ResetAll() {
  session_ = initial_;
  local_.clear();
}

double Settings::statement_timeout_seconds() const {
  std::string text = Get("statement_timeout");
  for (char& c : text) c = static_cast<char>(std::tolower(c));
  bool is_in_seconds = text.ends_with('s') && !text.ends_with("ms");
  double unit = text.ends_with('h') ? 3600 : text.ends_with("min") ? 60 : is_in_seconds ? 1 : 1e-3;
  return std::stoi(text) * unit;
}

bool Settings::wants_notices() const {
  int level = std::tolower(Get("client_min_messages").front());
  return level != 'w' && level != 'e';
}

void Settings::Report(std::string& out) {
  auto report = [&](std::string_view name, const std::string& value) {
    auto [last, is_first] = reported_.try_emplace(name, value);
    if (is_first || last->second != value) reply::ParameterStatus(out, name, last->second = value);
  };
  for (const PostgresSetting& setting : PostgresSettings()) {
    if (setting.is_reported) report(setting.name, Get(setting));
  }
  report("TimeZone", time_zone_);
}

}  // namespace upwell::server::postgres
