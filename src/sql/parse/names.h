#pragma once

// Names as Upwell's own statements resolve them, which is as DuckDB's do.

#include "sql/client.h"
#include "sql/parse/tokens.h"

namespace upwell::sql {

NameParts ParseName(const std::string& text);
NameParts PartsOf(const dd::QualifiedName& name);
std::string ToSql(const NameParts& name);

// Where an object of that name would be created.
ObjectName ResolveNewName(Client& client, const NameParts& name);
// A table or either kind of view. Null if there is none, or if a temporary table hides it.
ObjectPtr FindRelation(Client& client, const NameParts& name);
// These throw if there is none, or if the user lacks the role on it.
ObjectPtr RequireRelation(Client& client, const NameParts& name, Role role = Role::kOwner);
// A table or a materialized view.
ObjectPtr RequireRows(Client& client, const NameParts& name, Role role = Role::kOwner);
ObjectPtr RequireMaterializedView(Client& client, const NameParts& name, Role role = Role::kOwner);

}  // namespace upwell::sql
