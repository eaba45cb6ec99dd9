#pragma once

// Each workspace is one of DuckDB's attached catalogs.

#include <string>

#include "sql/duckdb.h"

namespace upwell::sql {

void RegisterWorkspaceCatalog(dd::DatabaseInstance& database);
void AttachWorkspace(dd::ClientContext& context, const std::string& name);
void DetachWorkspace(dd::ClientContext& context, const std::string& name);

}  // namespace upwell::sql
