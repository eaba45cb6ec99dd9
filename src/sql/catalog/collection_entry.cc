#include "sql/catalog/collection_entry.h"

#include "sql/catalog/entry_cache.h"
#include "sql/errors.h"
#include "sql/statements/alter.h"
#include "sql/statements/history.h"
#include "sql/statements/objects.h"

namespace upwell::sql {
namespace {

using EntryPtr = dd::optional_ptr<dd::CatalogEntry>;

// The kinds that DuckDB expects back when it asks for one type of entry.
std::vector<ObjectKind> KindsOf(dd::CatalogType type) {
  switch (type) {
    case dd::CatalogType::TABLE_ENTRY:
    case dd::CatalogType::VIEW_ENTRY:
      return {ObjectKind::kTable, ObjectKind::kMaterializedView, ObjectKind::kView};
    case dd::CatalogType::SCALAR_FUNCTION_ENTRY:
    case dd::CatalogType::MACRO_ENTRY:
      return {ObjectKind::kMacro, ObjectKind::kFunction};
    case dd::CatalogType::TABLE_FUNCTION_ENTRY:
    case dd::CatalogType::TABLE_MACRO_ENTRY:
      return {ObjectKind::kTableMacro};
    case dd::CatalogType::TYPE_ENTRY:
      return {ObjectKind::kType};
    default:
      return {};
  }
}

ObjectKind KindOf(dd::CatalogType type) {
  return type == dd::CatalogType::VIEW_ENTRY ? ObjectKind::kView : KindsOf(type).at(0);
}

ObjectPtr FindObject(Client& client, ObjectKind kind, const ObjectName& name) {
  for (const ObjectPtr& pinned : client.stored_names().objects) {
    if (NameKey(pinned->kind, pinned->name) == NameKey(kind, name)) return pinned;
  }
  if (kind == ObjectKind::kMacro && client.stored_names().hides_other_functions) return nullptr;
  return client.transaction().objects().Find(kind, name);
}

// Whether the object would hide a built-in function, or a namesake later in the search path.
bool IsUsurper(const Object& object, const StoredNames& stored, const ObjectSet& objects) {
  if (!stored.uses || std::ranges::count(*stored.uses, object.id) > 0) return false;
  if (!object.HasRows() && object.kind != ObjectKind::kView) return true;
  auto is_namesake = [&](const ObjectName& name) { return SameName(name.name, object.name.name); };
  return std::ranges::any_of(stored.sources, is_namesake, &ViewSource::name) ||
         std::ranges::any_of(*stored.uses, [&](ObjectId id) {
           ObjectPtr used = objects.Find(id);
           return used && is_namesake(used->name);
         });
}

std::vector<NamedField> StoredColumns(const ViewSource& source, const Schema& schema,
                                      bool shows_new_columns) {
  std::vector<NamedField> columns = source.columns;
  std::erase_if(columns, [&](const NamedField& c) { return schema.Find(c.id) == nullptr; });
  for (const NamedField& current : ColumnsOf(schema)) {
    auto clashes = [&](const NamedField& c) {
      return c.id == current.id || SameName(c.name, current.name);
    };
    if (shows_new_columns && std::ranges::none_of(columns, clashes)) columns.push_back(current);
  }
  return columns;
}

class CollectionEntry : public dd::SchemaCatalogEntry {
 public:
  CollectionEntry(Client& client, dd::Catalog& workspace, dd::CreateSchemaInfo& info,
                  ObjectPtr collection)
      : dd::SchemaCatalogEntry(workspace, info),
        client_(client),
        collection_(std::move(collection)) {}

  const Object& collection() const { return *collection_; }

  EntryPtr LookupEntry(dd::CatalogTransaction /*transaction*/,
                       const dd::EntryLookupInfo& lookup) override {
    std::vector<ObjectKind> kinds = KindsOf(lookup.GetCatalogType());
    if (kinds.empty()) return nullptr;
    return ForDuckDb([&] { return Find(kinds.front(), lookup); });
  }

  using dd::SchemaCatalogEntry::Scan;
  void Scan(dd::ClientContext& /*context*/, dd::CatalogType entry_type,
            const std::function<void(dd::CatalogEntry&)>& visit) override {
    Scan(entry_type, visit);
  }
  void Scan(dd::CatalogType entry_type,
            const std::function<void(dd::CatalogEntry&)>& visit) override {
    std::vector<ObjectKind> kinds = KindsOf(entry_type);
    ForDuckDb([&] {
      for (const ObjectPtr& object : client_.transaction().objects().Inside(*collection_)) {
        if (std::ranges::count(kinds, object->kind) > 0 && client_.access().CanSee(*object))
          visit(client_.entries().ForObject(*this, object));
      }
    });
  }

  EntryPtr CreateTable(dd::CatalogTransaction /*transaction*/,
                       dd::BoundCreateTableInfo& info) override {
    ForDuckDb([&] { sql::CreateTable(client_, info); });
    return nullptr;
  }
  EntryPtr CreateView(dd::CatalogTransaction /*transaction*/, dd::CreateViewInfo& info) override {
    return Define(info);
  }
  EntryPtr CreateFunction(dd::CatalogTransaction /*transaction*/,
                          dd::CreateFunctionInfo& info) override {
    return Define(info);
  }
  EntryPtr CreateType(dd::CatalogTransaction /*transaction*/, dd::CreateTypeInfo& info) override {
    return Define(info);
  }
  EntryPtr CreateIndex(dd::CatalogTransaction /*transaction*/, dd::CreateIndexInfo& /*info*/,
                       dd::TableCatalogEntry& /*table*/) override {
    throw dd::BinderException("Upwell does not support CREATE INDEX");
  }
  EntryPtr CreateSequence(dd::CatalogTransaction /*transaction*/,
                          dd::CreateSequenceInfo& /*info*/) override {
    throw dd::BinderException("Upwell does not support CREATE SEQUENCE. Use uuidv7() or _row_id.");
  }

  void DropEntry(dd::ClientContext& /*context*/, dd::DropInfo& info) override {
    ForDuckDb([&] {
      ObjectKind kind = KindOf(info.type);
      DropObject(client_.transaction(), Require(kind, info.GetQualifiedName().Name()), kind);
    });
  }
  void Alter(dd::CatalogTransaction /*transaction*/, dd::AlterInfo& info) override {
    ForDuckDb([&] {
      ObjectKind kind = KindOf(info.GetCatalogType());
      AlterObject(client_, Require(kind, info.GetQualifiedName().Name()), info);
    });
  }

 private:
  EntryPtr Find(ObjectKind kind, const dd::EntryLookupInfo& lookup) {
    ObjectName wanted = NameIn(*this, lookup.GetEntryIdentifier());
    Transaction& transaction = client_.transaction();
    const StoredNames& stored = client_.stored_names();
    auto source = std::ranges::find(stored.sources, NameKey(kind, wanted), [](const ViewSource& s) {
      return NameKey(ObjectKind::kTable, s.name);
    });
    bool is_source = source != stored.sources.end();
    ObjectPtr object =
        is_source ? transaction.objects().Find(source->table) : FindObject(client_, kind, wanted);
    if (!object || (!is_source && IsUsurper(*object, stored, transaction.objects())))
      return nullptr;
    // Every name in every query comes through here, those under views and macros too.
    client_.access().RequireVisible(*object);

    const ObjectName& called = is_source ? source->name : object->name;
    if (auto at = lookup.GetAtClause(); at && object->HasRows()) {
      SnapshotPtr old = transaction.TableAt(*object, ResolveVersion(client_, *object, *at));
      return client_.entries().ForShape(
          *this, {object, old->schema, called, ColumnsOf(*old->schema), old});
    }
    if (!is_source) return client_.entries().ForObject(*this, object);
    SchemaPtr schema = transaction.Table(object->id)->schema;
    return client_.entries().ForShape(
        *this, {object, schema, called, StoredColumns(*source, *schema, stored.shows_new_columns)});
  }

  ObjectPtr Require(ObjectKind kind, const dd::Identifier& object_name) {
    ObjectPtr object = FindObject(client_, kind, NameIn(*this, object_name));
    if (!object) Refuse("There is no ", KindName(kind), " named ", Text(object_name), ".");
    client_.access().Require(Role::kOwner, *object);
    return object;
  }

  EntryPtr Define(dd::CreateInfo& info) {
    ForDuckDb([&] {
      DefineObject(client_, KindOf(info.type), NameIn(*this, info.GetQualifiedName().Name()), info);
    });
    return nullptr;
  }

  Client& client_;
  ObjectPtr collection_;
};

}  // namespace

std::unique_ptr<dd::SchemaCatalogEntry> MakeCollectionEntry(Client& client, dd::Catalog& workspace,
                                                            const ObjectPtr& collection) {
  dd::CreateSchemaInfo info;
  info.SetQualifiedName(
      dd::QualifiedName(workspace.GetName(), dd::Identifier(collection->name.collection), {}));
  return std::make_unique<CollectionEntry>(client, workspace, info, collection);
}

ObjectName NameIn(const dd::SchemaCatalogEntry& collection, const dd::Identifier& name) {
  ObjectName full = dynamic_cast<const CollectionEntry&>(collection).collection().name;
  full.name = Text(name);
  return full;
}

ObjectPtr DefinedObjectOf(Client& client, const dd::CatalogEntry& entry) {
  const auto* in_collection = dynamic_cast<const dd::StandardEntry*>(&entry);
  if (in_collection == nullptr || entry.type == dd::CatalogType::TABLE_ENTRY ||
      dynamic_cast<const CollectionEntry*>(&entry.ParentSchema()) == nullptr) {
    return nullptr;
  }
  return FindObject(client, KindOf(entry.type), NameIn(entry.ParentSchema(), entry.name));
}

}  // namespace upwell::sql
