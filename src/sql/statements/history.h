#pragma once

#include "sql/client.h"

namespace upwell::sql {

TableVersion VersionOrTag(const Object& table, const dd::Value& value);
// The version that an AT clause means: a number, a tag or a time.
TableVersion ResolveVersion(Client& client, const Object& table, const dd::BoundAtClause& at);

}  // namespace upwell::sql
