#pragma once

// Settings of the database, and options of its tables, columns and views. All are stored as text.

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "catalog/objects.h"

namespace upwell {

struct OptionSpec {
  enum class Type { kBoolean, kChoice, kBytes, kCount, kSeconds, kPositiveSeconds, kFraction };

  std::string_view name;
  Type type;
  // Empty means none, or for a setting that it comes from the machine.
  std::string_view default_value;
  std::string_view description = {};
  std::string_view choices = {};  // Each between bars.

  // The stored form of what a user wrote. Throws if the option cannot take it.
  std::string Normalize(std::string_view text) const;
};

using OptionSpecs = std::span<const OptionSpec>;
OptionSpecs SettingSpecs();
OptionSpecs TableOptionSpecs();
OptionSpecs ColumnOptionSpecs();
OptionSpecs ViewOptionSpecs();

// Throws, listing the known names, if there is no such option.
const OptionSpec& FindOption(OptionSpecs specs, std::string_view name);
// No value restores the default.
void SetOption(OptionSpecs specs, OptionMap& options, std::string_view name,
               const std::optional<std::string>& value);

// Reads stored values, or their defaults.
class OptionReader {
 public:
  OptionReader(OptionSpecs specs, const OptionMap& values) : specs_(specs), values_(values) {}

  static OptionReader ForTable(const Object& table);
  static OptionReader ForColumn(const Object& table, FieldId field);
  static OptionReader ForView(const Object& view);

  std::string_view Text(const std::string& name) const;
  bool Flag(const std::string& name) const { return Text(name) == "true"; }
  double Number(const std::string& name) const;
  std::optional<Duration> Seconds(const std::string& name) const;

 private:
  OptionSpecs specs_;
  const OptionMap& values_;
};

}  // namespace upwell
