#pragma once

// The system views that have files of their own. Each shows only what `access` may read.

#include "sql/client.h"
#include "sql/listing.h"

namespace upwell::sql {

inline constexpr auto kText = dd::LogicalTypeId::VARCHAR;
inline constexpr auto kCount = dd::LogicalTypeId::BIGINT;
inline constexpr auto kFlag = dd::LogicalTypeId::BOOLEAN;
inline constexpr auto kNumber = dd::LogicalTypeId::DOUBLE;
inline constexpr auto kTime = dd::LogicalTypeId::TIMESTAMP_TZ;

// freshness_views.cc
Listing ListFreshness(Transaction& transaction, const Access& access);
Listing ListDependencies(Transaction& transaction, const Access& access);

// user_views.cc
Listing ListUsers(Transaction& transaction, const Access& access);
Listing ListGrants(Transaction& transaction, const Access& access);

}  // namespace upwell::sql
