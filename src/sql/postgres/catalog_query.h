#pragma once

#include <span>
#include <string>

#include "sql/parse/tokens.h"

namespace upwell::sql::postgres {

// Whether a query names any of pg_catalog's relations or functions.
bool ReadsCatalog(std::span<const Token> query);

// Gives the query a WITH clause that defines the relations it reads, expands its calls of catalog
// functions, and respells the syntax that DuckDB lacks. The result runs with the user's own rights.
std::string RewriteCatalogQuery(std::span<const Token> query);

}  // namespace upwell::sql::postgres
