#include "sql/catalog/entry_cache.h"

#include "sql/catalog/collection_entry.h"
#include "sql/derive/python_function.h"
#include "sql/engine.h"

namespace upwell::sql {
namespace {

// Views and macros are stored as the statements that create them, and types as their spelling.
std::unique_ptr<dd::CatalogEntry> MakeDefinedEntry(Client& client,
                                                   dd::SchemaCatalogEntry& collection,
                                                   const Object& object) {
  if (object.kind == ObjectKind::kFunction) return MakeFunctionEntry(client, collection, object);
  if (object.kind == ObjectKind::kType) {
    dd::CreateTypeInfo info(object.name.name,
                            client.engine().TypeOf(client.context(), object.definition));
    return std::make_unique<dd::TypeCatalogEntry>(collection.catalog, collection, info);
  }
  dd::unique_ptr<dd::SQLStatement> statement = client.Parse(object.definition);
  dd::CreateInfo& info = *statement->Cast<dd::CreateStatement>().info;
  info.SetQualifiedName(collection.GetQualifiedName(dd::Identifier(object.name.name)));
  if (object.kind == ObjectKind::kView) {
    return std::make_unique<dd::ViewCatalogEntry>(collection.catalog, collection,
                                                  info.Cast<dd::CreateViewInfo>());
  }
  auto& macro = info.Cast<dd::CreateMacroInfo>();
  for (const auto& overload : macro.macros) {
    for (dd::LogicalType& type : overload->types) {
      if (type.IsUnbound()) dd::Binder::CreateBinder(client.context())->BindLogicalType(type);
    }
  }
  return dd::MacroCatalogEntry::Create(collection.catalog, collection, macro);
}

}  // namespace

std::vector<NamedField> ColumnsOf(const Schema& schema) {
  std::vector<NamedField> columns;
  columns.reserve(schema.fields.size());
  for (const Field& field : schema.fields) columns.push_back({field.id, field.name});
  return columns;
}

dd::SchemaCatalogEntry& EntryCache::ForCollection(dd::Catalog& workspace,
                                                  const ObjectPtr& collection) {
  std::scoped_lock lock(mutex_);
  Cached& cached = entries_[collection->id];
  if (!cached.entry)
    cached = {collection, nullptr, MakeCollectionEntry(client_, workspace, collection)};
  return cached.entry->Cast<dd::SchemaCatalogEntry>();
}

dd::CatalogEntry& EntryCache::ForObject(dd::SchemaCatalogEntry& collection,
                                        const ObjectPtr& object) {
  SchemaPtr schema = object->HasRows() ? client_.transaction().Table(object->id)->schema : nullptr;
  std::scoped_lock lock(mutex_);
  Cached& cached = entries_[object->id];
  if (cached.object == object && cached.schema == schema) return *cached.entry;
  std::unique_ptr<dd::CatalogEntry> entry =
      schema ? TableEntry::Make(client_, collection,
                                {object, schema, object->name, ColumnsOf(*schema)})
             : MakeDefinedEntry(client_, collection, *object);
  retired_.push_back(std::move(cached.entry));
  cached = {object, schema, std::move(entry)};
  return *cached.entry;
}

dd::CatalogEntry& EntryCache::ForShape(dd::SchemaCatalogEntry& collection,
                                       TableEntry::Shape shape) {
  std::scoped_lock lock(mutex_);
  std::unique_ptr<TableEntry> entry = TableEntry::Make(client_, collection, std::move(shape));
  return *retired_.emplace_back(std::move(entry));
}

void EntryCache::Trim() {
  std::scoped_lock lock(mutex_);
  retired_.clear();
}

}  // namespace upwell::sql
