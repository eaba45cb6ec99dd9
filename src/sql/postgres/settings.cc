#include <algorithm>

#include "base/text.h"
#include "upwell/postgres.h"

namespace upwell {

std::span<const PostgresSetting> PostgresSettings() {
  constexpr std::string_view kOn = "on|true|yes|1";
  constexpr std::string_view kOff = "off|false|no|0";
  // A snapshot gives all that these levels promise.
  constexpr std::string_view kLevels = "read uncommitted|read committed|repeatable read";
  static const std::vector<PostgresSetting> kSettings = {
      {"application_name", "", true, ".*", true},
      {"bytea_output", "hex", false, "hex"},
      {"client_encoding", "UTF8", true, "'?(utf-?8|unicode|sql_ascii)'?"},
      {"client_min_messages", "notice", false, "debug[1-5]?|log|notice|warning|error", true},
      {"DateStyle", "ISO, MDY", true, "iso(, *(mdy|dmy|ymd))?"},
      {"default_table_access_method", "upwell"},
      {"default_transaction_isolation", "repeatable read", false, kLevels},
      {"default_transaction_read_only", "off", true, kOff},
      {"extra_float_digits", "1", false, "[0-3]", true},
      {"in_hot_standby", "off", true},
      {"integer_datetimes", "on", true},
      {"IntervalStyle", "postgres", true, "postgres"},
      {"lock_timeout", "0", false, "[0-9]+ *[a-z]*", true},  // No statement waits for a lock.
      {"max_identifier_length", "63"},
      {"max_index_keys", "0"},
      {"password_encryption", "scram-sha-256", false, "scram-sha-256"},
      {"server_encoding", "UTF8", true},
      {"server_version", "15.0", true},
      {"server_version_num", "150000"},
      {"standard_conforming_strings", "on", true, kOn},
      {"statement_timeout", "0", false, "[0-9]{1,9} *(ms|s|min|h)?", true},
      {"transaction_isolation", "repeatable read", false, kLevels}};
  return kSettings;
}

const PostgresSetting* FindPostgresSetting(std::string_view name) {
  auto found = std::ranges::find_if(PostgresSettings(), [&](const PostgresSetting& setting) {
    return SameName(setting.name, name);
  });
  return found == PostgresSettings().end() ? nullptr : &*found;
}

}  // namespace upwell
