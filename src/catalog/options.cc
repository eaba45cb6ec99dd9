#include "catalog/options.h"

#include <array>
#include <cmath>

#include "base/text.h"

namespace upwell {
namespace {

using Type = OptionSpec::Type;

// Keeps every sum of times far from overflow.
constexpr double kMaxSeconds = 100.0 * 366 * 24 * 3600;
constexpr double kMaxBytes = 1e18;
constexpr double kMaxCount = 4096;

constexpr std::array kSettings = {
    OptionSpec{"cache_bytes", Type::kBytes, "", "Memory for decoded table data"},
    OptionSpec{"column_refresh.enabled", Type::kBoolean, "false",
               "Whether computed columns refresh themselves"},
    OptionSpec{"executor", Type::kChoice, "local",
               "Where columns that call Python functions are computed", "|local|ray|"},
    OptionSpec{"functions.run_stored", Type::kBoolean, "false",
               "Whether this process runs, unasked, Python functions that it did not register"},
    OptionSpec{"history.retain_seconds", Type::kSeconds, "604800",
               "How long VACUUM keeps a version after it is superseded"},
    OptionSpec{"job_registry.archive_after_seconds", Type::kSeconds, "604800",
               "How long a finished job stays in upwell.jobs"},
    OptionSpec{"job_registry.archive_enabled", Type::kBoolean, "true",
               "Whether finished jobs move to upwell.archived_jobs"},
    OptionSpec{"maintenance.enabled", Type::kBoolean, "true",
               "Whether the scheduler runs OPTIMIZE and VACUUM"},
    OptionSpec{"memory_limit", Type::kBytes, "", "Memory for queries, past which they spill"},
    OptionSpec{"ray.idle_seconds", Type::kSeconds, "10",
               "How long a Ray worker with no work keeps its model loaded and its resources"},
    OptionSpec{"ray.node_wait_seconds", Type::kSeconds, "0",
               "How long a job waits for Ray to add a node that can hold its workers"},
    OptionSpec{"threads", Type::kCount, "", "Threads for one query or job"},
    OptionSpec{"write.address_budget_bytes", Type::kBytes, "536870912",
               "Memory in which one statement tracks the rows that it changes"},
    OptionSpec{"write.update_mode", Type::kChoice, "auto",
               "How UPDATE writes, for tables that set no update_mode", "|auto|rows|cells|"},
};

constexpr std::array kTableOptions = {
    OptionSpec{"update_mode", Type::kChoice, "", "", "|auto|rows|cells|"},
    OptionSpec{"conflict_scope", Type::kChoice, "table", "", "|table|rows|"},
};

constexpr std::array kColumnOptions = {
    OptionSpec{"auto_refresh_enabled", Type::kBoolean, "true"},
    OptionSpec{"auto_refresh_interval_seconds", Type::kPositiveSeconds, ""},
    OptionSpec{"max_failed_fraction", Type::kFraction, "0.05"},
    OptionSpec{"row_timeout_seconds", Type::kPositiveSeconds, ""},
};

constexpr std::array kViewOptions = {
    OptionSpec{"refresh_mode", Type::kChoice, "auto", "", "|auto|incremental|full|"},
    OptionSpec{"auto_refresh_enabled", Type::kBoolean, "false"},
    OptionSpec{"auto_refresh_interval_seconds", Type::kPositiveSeconds, ""},
};

std::optional<double> ParseBytes(std::string_view text) {
  size_t unit_start = std::min(text.find_first_of("kmgtb "), text.size());
  std::optional<double> number = ParseNumber(text.substr(0, unit_start));
  std::string unit(text.substr(unit_start));
  std::erase(unit, ' ');
  if (!number || unit.empty() || unit == "b") return number;
  size_t power = std::string_view("kmgt").find(unit[0]);
  std::string rest = unit.substr(1);
  if (power == std::string_view::npos || (!rest.empty() && rest != "b" && rest != "ib")) return {};
  return *number * std::pow(rest == "ib" ? 1024 : 1000, power + 1);
}

}  // namespace

std::string OptionSpec::Normalize(std::string_view text) const {
  std::string lower = Lower(text);
  std::optional<double> number = type == Type::kBytes ? ParseBytes(lower) : ParseNumber(lower);
  auto between = [&](double low, double high) { return number >= low && number <= high; };
  std::string expected;
  switch (type) {
    case Type::kBoolean:
      if (lower == "true" || lower == "on" || lower == "1") return "true";
      if (lower == "false" || lower == "off" || lower == "0") return "false";
      expected = "true or false";
      break;
    case Type::kChoice:
      if (lower.find('|') == std::string::npos &&
          choices.find("|" + lower + "|") != std::string::npos) {
        return lower;
      }
      expected = Concat("one of ", choices.substr(1, choices.size() - 2));
      break;
    case Type::kBytes:
      if (between(0, kMaxBytes)) return std::to_string(static_cast<int64_t>(number.value_or(0)));
      expected = "a size, such as 1048576 or '256MB'";
      break;
    case Type::kCount:
      if (between(1, kMaxCount) && lower.find_first_of(".e") == std::string::npos) return lower;
      expected = Concat("a whole number from 1 to ", kMaxCount);
      break;
    case Type::kSeconds:
      if (between(0, kMaxSeconds)) return lower;
      expected = "a number of seconds, from 0 to 100 years";
      break;
    case Type::kPositiveSeconds:
      if (between(1e-6, kMaxSeconds)) return lower;
      expected = "a positive number of seconds, up to 100 years";
      break;
    case Type::kFraction:
      if (between(0, 1)) return lower;
      expected = "a number from 0 to 1";
      break;
  }
  throw InvalidStatementError(Concat(name, " must be ", expected, ", not '", text, "'."));
}

OptionSpecs SettingSpecs() { return kSettings; }
OptionSpecs TableOptionSpecs() { return kTableOptions; }
OptionSpecs ColumnOptionSpecs() { return kColumnOptions; }
OptionSpecs ViewOptionSpecs() { return kViewOptions; }

const OptionSpec& FindOption(OptionSpecs specs, std::string_view name) {
  for (const OptionSpec& spec : specs) {
    if (SameName(spec.name, name)) return spec;
  }
  std::vector<std::string> known;
  for (const OptionSpec& spec : specs) known.emplace_back(spec.name);
  const char* noun = specs.data() == kSettings.data() ? "setting" : "option";
  throw InvalidStatementError(
      Concat("Unknown ", noun, " '", name, "'. The known ones are: ", Join(known), "."));
}

void SetOption(OptionSpecs specs, OptionMap& options, std::string_view name,
               const std::optional<std::string>& value) {
  const OptionSpec& spec = FindOption(specs, name);
  if (value) {
    options[std::string(spec.name)] = spec.Normalize(*value);
  } else {
    options.erase(std::string(spec.name));
  }
}

OptionReader OptionReader::ForTable(const Object& table) { return {kTableOptions, table.options}; }

OptionReader OptionReader::ForColumn(const Object& table, FieldId field) {
  static const OptionMap kNone;
  auto found = table.column_options.find(field);
  return {kColumnOptions, found == table.column_options.end() ? kNone : found->second};
}

OptionReader OptionReader::ForView(const Object& view) { return {kViewOptions, view.options}; }

std::string_view OptionReader::Text(const std::string& name) const {
  auto found = values_.find(name);
  return found != values_.end() ? found->second : FindOption(specs_, name).default_value;
}

double OptionReader::Number(const std::string& name) const {
  return ParseNumber(Text(name)).value_or(0);
}

std::optional<Duration> OptionReader::Seconds(const std::string& name) const {
  if (Text(name).empty()) return std::nullopt;
  return Duration(std::llround(Number(name) * 1e6));
}

}  // namespace upwell
