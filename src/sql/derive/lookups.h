#pragma once

#include <set>
#include <string>
#include <vector>

#include "sql/catalog/collection_entry.h"
#include "sql/plan/volatility.h"

namespace upwell::sql {

// What a binder looks up while it binds SQL that is to be stored.
struct Lookups {
  std::vector<ObjectPtr> objects;  // Plain views, functions, macros and types.
  std::set<std::string> functions;
  std::string temporary;          // The name of one temporary object, if there was any.
  std::string volatile_function;  // Likewise. The bound plan may no longer show its call.

  void Watch(Client& client, dd::Binder& binder) {
    binder.SetCatalogLookupCallback([this, &client](dd::CatalogEntry& entry) {
      if (entry.temporary && !entry.internal) temporary = Text(entry.name);
      if (entry.type == dd::CatalogType::SCALAR_FUNCTION_ENTRY) functions.insert(Text(entry.name));
      if (IsVolatileFunction(entry)) volatile_function = Text(entry.name);
      ObjectPtr object = DefinedObjectOf(client, entry);
      if (object && std::ranges::count(objects, object) == 0) objects.push_back(object);
    });
  }

  // DuckDB does not mark all of these as volatile.
  bool ReadsSession() const {
    return std::ranges::any_of(functions, [](const std::string& name) {
      return name == "getvariable" || name == "getenv" || name.starts_with("current_") ||
             name.starts_with("get_current_");
    });
  }
};

}  // namespace upwell::sql
