#include "sql/convert/type_cache.h"

#include <string_view>

namespace upwell::sql {

dd::LogicalType TypeCache::Get(dd::ClientContext& context, const std::string& sql_type) {
  if (std::scoped_lock lock(mutex_); types_.contains(sql_type)) return types_[sql_type];
  constexpr std::string_view kCollated = "VARCHAR COLLATE ";
  dd::LogicalType type = sql_type.starts_with(kCollated)
                             ? dd::LogicalType::VARCHAR_COLLATION(sql_type.substr(kCollated.size()))
                             : dd::TransformStringToLogicalType(sql_type, context);
  std::scoped_lock lock(mutex_);
  return types_[sql_type] = type;
}

}  // namespace upwell::sql
