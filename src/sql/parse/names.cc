#include "sql/parse/names.h"

#include "sql/errors.h"

namespace upwell::sql {
namespace {

bool IsTemporary(Client& client, const std::string& name) {
  dd::ClientContext& context = client.context();
  bool exists = false;
  auto look = [&] {
    dd::Catalog& catalog = dd::ClientData::Get(context).temporary_objects->GetCatalog();
    exists =
        catalog.GetEntry(context, dd::CatalogType::TABLE_ENTRY, dd::Identifier::DefaultSchema(),
                         dd::Identifier(name), dd::OnEntryNotFound::RETURN_NULL) != nullptr;
  };
  context.HasActiveTransaction() ? look() : client.WithCatalog(look);
  return exists;
}

}  // namespace

NameParts ParseName(const std::string& text) {
  Parameters none;
  Tokens tokens(text, none);
  NameParts name = tokens.Name();
  tokens.ExpectEnd();
  return name;
}

NameParts PartsOf(const dd::QualifiedName& name) {
  NameParts parts;
  for (const dd::Identifier& part : name.Path()) {
    if (!part.empty()) parts.push_back(Text(part));
  }
  return parts;
}

std::string ToSql(const NameParts& name) {
  std::vector<std::string> quoted;
  for (const std::string& part : name) quoted.push_back(Quote(part, '"'));
  return Join(quoted, ".");
}

ObjectName ResolveNewName(Client& client, const NameParts& name) {
  if (name.size() > 3)
    Refuse(Join(name, "."), " has too many parts: write workspace.collection.table.");
  const ObjectSet& objects = client.transaction().objects();
  ObjectName full = name.size() == 3 ? ObjectName{name[0], name[1]} : client.CurrentCollection();
  if (name.size() == 2) {
    bool is_workspace = objects.Find(ObjectKind::kWorkspace, {name[0]}) &&
                        !objects.Find(ObjectKind::kCollection, {full.workspace, name[0]});
    full = is_workspace ? ObjectName{name[0], kDefaultCollection}
                        : ObjectName{full.workspace, name[0]};
  }
  // Stored names keep the case that their containers were created with.
  if (ObjectPtr collection = objects.Find(ObjectKind::kCollection, full)) full = collection->name;
  if (ObjectPtr workspace = objects.Find(ObjectKind::kWorkspace, {full.workspace})) {
    full.workspace = workspace->name.workspace;
  }
  full.name = name.back();
  return full;
}

ObjectPtr FindRelation(Client& client, const NameParts& name) {
  const ObjectSet& objects = client.transaction().objects();
  if (name.size() > 1) return objects.Find(ObjectKind::kTable, ResolveNewName(client, name));
  ObjectPtr found = objects.Find(ObjectKind::kTable, ResolveNewName(client, name));
  for (const dd::CatalogSearchEntry& path :
       dd::ClientData::Get(client.context()).catalog_search_path->Get()) {
    std::string workspace =
        path.GetCatalog().empty() ? client.CurrentCollection().workspace : Text(path.GetCatalog());
    if (!found)
      found = objects.Find(ObjectKind::kTable, {workspace, Text(path.GetSchema()), name[0]});
  }
  return found && !IsTemporary(client, name[0]) ? found : nullptr;
}

ObjectPtr RequireRelation(Client& client, const NameParts& name, Role role) {
  ObjectPtr object = FindRelation(client, name);
  if (!object)
    RefuseAs(sqlstate::kUndefinedTable, "Table ", Join(name, "."),
             " does not exist in Upwell's catalog.");
  client.access().Require(role, *object);
  return object;
}

ObjectPtr RequireRows(Client& client, const NameParts& name, Role role) {
  ObjectPtr object = RequireRelation(client, name, role);
  if (!object->HasRows())
    Refuse(object->name.ToString(), " is a plain view, which stores no rows.");
  return object;
}

ObjectPtr RequireMaterializedView(Client& client, const NameParts& name, Role role) {
  ObjectPtr object = FindRelation(client, name);
  if (!object)
    RefuseAs(sqlstate::kUndefinedTable, "Materialized view ", Join(name, "."), " does not exist.");
  client.access().Require(role, *object);
  if (object->kind != ObjectKind::kMaterializedView) {
    Refuse(object->name.ToString(), " is a ", KindName(object->kind), ", not a materialized view.");
  }
  return object;
}

}  // namespace upwell::sql
