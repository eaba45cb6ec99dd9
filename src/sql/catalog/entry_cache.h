#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "sql/catalog/table_entry.h"

namespace upwell::sql {

// DuckDB's entries for the objects that one client sees. They are made on first use, and again when
// the object changes. Thread-safe, since listings run on DuckDB's threads.
class EntryCache {
 public:
  explicit EntryCache(Client& client) : client_(client) {}

  dd::SchemaCatalogEntry& ForCollection(dd::Catalog& workspace, const ObjectPtr& collection);
  dd::CatalogEntry& ForObject(dd::SchemaCatalogEntry& collection, const ObjectPtr& object);
  // An entry that lasts for this statement alone.
  dd::CatalogEntry& ForShape(dd::SchemaCatalogEntry& collection, TableEntry::Shape shape);

  // Call between statements, when nothing refers to a superseded entry.
  void Trim();

 private:
  struct Cached {
    ObjectPtr object;
    SchemaPtr schema;
    std::unique_ptr<dd::CatalogEntry> entry;
  };

  Client& client_;
  std::recursive_mutex mutex_;
  std::map<ObjectId, Cached> entries_;
  std::vector<std::unique_ptr<dd::CatalogEntry>> retired_;
};

std::vector<NamedField> ColumnsOf(const Schema& schema);

}  // namespace upwell::sql
