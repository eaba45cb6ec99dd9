#include "sql/plan/join_lookups.h"

#include <algorithm>
#include <duckdb/main/settings.hpp>

namespace upwell::sql {

void AllowLookups(dd::ClientContext& context, uint64_t rows_of_largest_table) {
  // Listing a key and finding its row cost about as much as scanning this many rows.
  constexpr uint64_t kRowsPerKey = 1024;
  context.config.user_settings.SetUserSetting(
      dd::DynamicOrFilterThresholdSetting::SettingIndex,
      dd::Value::UBIGINT(std::clamp<uint64_t>(rows_of_largest_table / kRowsPerKey, 50, 100'000)));
}

}  // namespace upwell::sql
