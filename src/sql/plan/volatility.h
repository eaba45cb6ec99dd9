#pragma once

// Which functions can give another value for the same arguments.

#include <string>

#include "sql/duckdb.h"

namespace upwell::sql {

// DuckDB takes age() of one time for consistent, though it counts up to today.
void MarkVolatileBuiltIns(dd::DatabaseInstance& database);

// Whether every overload is. Binding may fold such a call to a constant, as in now() - x.
bool IsVolatileFunction(dd::CatalogEntry& entry);

// The name of one that the bound expression calls, or else empty.
std::string VolatileCallIn(const dd::Expression& expression);

}  // namespace upwell::sql
