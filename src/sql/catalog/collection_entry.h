#pragma once

#include "sql/client.h"

namespace upwell::sql {

// A collection as one of DuckDB's schemas.
std::unique_ptr<dd::SchemaCatalogEntry> MakeCollectionEntry(Client& client, dd::Catalog& workspace,
                                                            const ObjectPtr& collection);

// The name of something in that collection.
ObjectName NameIn(const dd::SchemaCatalogEntry& collection, const dd::Identifier& name);
// The object behind one of our entries for a view, macro or type. Null for any other entry.
ObjectPtr DefinedObjectOf(Client& client, const dd::CatalogEntry& entry);

}  // namespace upwell::sql
