#pragma once

// A materialized view reads with its owner's rights, so its own readers may have none on its
// sources.

#include "catalog/access.h"
#include "derived/view_definition.h"

namespace upwell {

// How the volatility of a view that reads files ends.
inline constexpr const char* kReadsOutside = "(), which reads files or other outside data";

// With the grants as they are now, however old the transaction is.
Access OwnerOf(const Transaction& transaction, const Object& view);

// Whether the user could run the view's query: its tables, and the plain views and macros between.
bool CanReadSources(const Transaction& transaction, const Access& access,
                    const ViewDefinition& definition);
// Throws PermissionDeniedError, naming the first that is missing.
void RequireReadableSources(const Transaction& transaction, const Access& access,
                            const ViewDefinition& definition);

}  // namespace upwell
