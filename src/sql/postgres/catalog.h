#pragma once

// pg_catalog, as SQL over Upwell's own listings. A database is the current workspace, and a schema
// is a collection. Names are looked up in lower case, and null means that there is none.

#include <string>
#include <string_view>

namespace upwell::sql::postgres {

// A query, which may read other relations from here.
const std::string* FindCatalogRelation(const std::string& name);

// An expression, in which @1 stands for the first argument, @2 for the rest and @* for all.
const std::string_view* FindCatalogFunction(const std::string& name);

// Whether it is a type like regclass. Each has the functions to_<type> and from_<type>.
bool IsReferenceType(const std::string& name);

}  // namespace upwell::sql::postgres
