#include "sql/statements/objects.h"

#include <duckdb/parser/constraints/unique_constraint.hpp>

#include "derived/function_definition.h"
#include "sql/catalog/collection_entry.h"
#include "sql/convert/types.h"
#include "sql/derive/computation.h"
#include "sql/derive/view_binding.h"
#include "sql/errors.h"
#include "sql/scan/functions.h"
#include "sql/statements/alter.h"

namespace upwell::sql {
namespace {

void RequireFreeName(const std::string& name) {
  for (const char* reserved :
       {kSystemSchema, "information_schema", "pg_catalog", "system", "temp"}) {
    if (SameName(name, reserved)) Refuse("The name ", name, " is reserved.");
  }
}

const char* ConstraintName(const dd::Constraint& constraint) {
  if (constraint.type == dd::ConstraintType::UNIQUE) {
    return constraint.Cast<dd::UniqueConstraint>().IsPrimaryKey() ? "PRIMARY KEY" : "UNIQUE";
  }
  return constraint.type == dd::ConstraintType::CHECK ? "CHECK" : "FOREIGN KEY";
}

std::vector<Field> MakeFields(Client& client, const dd::CreateTableInfo& info) {
  std::vector<Field> fields;
  for (const dd::ColumnDefinition& column : info.columns.Logical())
    fields.push_back(MakeField(client, column));
  for (const dd::unique_ptr<dd::Constraint>& constraint : info.constraints) {
    if (constraint->type != dd::ConstraintType::NOT_NULL) RefuseConstraint(*constraint);
    fields.at(constraint->Cast<dd::NotNullConstraint>().index.index).not_null = true;
  }
  return fields;
}

void KeepComputedColumns(Client& client, const Schema& previous, Schema& schema) {
  for (const Field* old : previous.Computed()) {
    try {
      if (schema.Find(old->name) != nullptr) Refuse("the new table has a column of that name.");
      schema.fields.push_back(RebindComputed(client, schema, *old));
    } catch (const InvalidStatementError& error) {
      client.statement().notices->Add(
          Concat("Computed column \"", old->name, "\" was dropped: ", error.what()));
    }
  }
}

}  // namespace

void RefuseConstraint(const dd::Constraint& constraint) {
  Refuse("Upwell does not enforce ", ConstraintName(constraint),
         " constraints, so it refuses to "
         "store one. Only NOT NULL and DEFAULT are supported.");
}

void CreateWorkspace(Client& client, const std::string& name, bool if_absent) {
  client.access().RequireAdmin("create a workspace");
  Transaction& transaction = client.transaction();
  if (transaction.objects().Find(ObjectKind::kWorkspace, {name})) {
    if (if_absent) return;
  } else if (dd::DatabaseManager::Get(client.context()).GetDatabase(dd::Identifier(name))) {
    Refuse("A database named ", name, " is attached.");
  }
  RequireFreeName(name);
  if (SameName(name, kDefaultCollection)) Refuse("The name ", name, " is reserved.");
  transaction.Put({.kind = ObjectKind::kWorkspace, .name = {name}});
  CreateCollection(client, {name, kDefaultCollection}, false);
}

void CreateCollection(Client& client, const ObjectName& name, bool if_absent) {
  Transaction& transaction = client.transaction();
  if (if_absent && transaction.objects().Find(ObjectKind::kCollection, name)) return;
  RequireFreeName(name.collection);
  ObjectPtr workspace = transaction.objects().Find(ObjectKind::kWorkspace, {name.workspace});
  if (!workspace)
    Refuse("Workspace ", name.workspace, " does not exist. CREATE WORKSPACE makes it.");
  Object collection{.kind = ObjectKind::kCollection,
                    .name = {workspace->name.workspace, name.collection}};
  client.access().Claim(transaction.objects(), collection);
  transaction.Put(std::move(collection));
}

void DropContainer(Client& client, ObjectKind kind, const ObjectName& name, bool cascade,
                   bool if_exists) {
  Transaction& transaction = client.transaction();
  ObjectPtr container = transaction.objects().Find(kind, name);
  if (!container && if_exists) return;
  if (!container) Refuse("The ", KindName(kind), " ", name.ToString(), " does not exist.");
  client.access().Require(Role::kOwner, *container);
  auto is_default = [](const Object& object) {
    return object.kind == ObjectKind::kCollection && object.name.collection == kDefaultCollection;
  };
  if (is_default(*container) ||
      (kind == ObjectKind::kWorkspace && SameName(name.workspace, kDefaultWorkspace))) {
    Refuse("The default ", KindName(kind), " ", name.ToString(), " cannot be dropped.");
  }
  std::vector<ObjectPtr> doomed = transaction.objects().Inside(*container);
  for (const ObjectPtr& object : doomed) {
    if (cascade || is_default(*object)) continue;
    Refuse("The ", KindName(kind), " ", name.ToString(), " is not empty: it holds ",
           object->name.ToString(), ". Add CASCADE to drop all that it holds.");
  }
  doomed.push_back(container);
  for (const ObjectPtr& object : doomed) transaction.Drop(*object);
  for (const ObjectPtr& object : doomed) RequireUnused(transaction, *object);
}

std::optional<Object> StartCreating(Client& client, ObjectKind kind, const ObjectName& name,
                                    dd::OnCreateConflict on_conflict) {
  const ObjectSet& objects = client.transaction().objects();
  ObjectPtr existing = objects.Find(kind, name);
  if (existing && on_conflict == dd::OnCreateConflict::IGNORE_ON_CONFLICT) return std::nullopt;
  if (existing &&
      (on_conflict != dd::OnCreateConflict::REPLACE_ON_CONFLICT || existing->kind != kind)) {
    RefuseAs(sqlstate::kDuplicateTable, "A ", KindName(existing->kind), " named ",
             existing->name.ToString(), " already exists.");
  }
  Object object = existing ? *existing : Object{.kind = kind, .name = name};
  client.access().Claim(objects, object);
  return object;
}

Schema NextSchema(const Schema& previous, std::vector<Field> fields) {
  Schema schema{.next_field = previous.next_field};
  for (Field& field : fields) {
    const Field* namesake = previous.Find(field.name);
    schema.Add(std::move(field));
    if (namesake != nullptr) schema.fields.back().id = namesake->id;
  }
  return schema;
}

Field MakeField(Client& client, const dd::ColumnDefinition& column) {
  if (column.Generated()) {
    Refuse("Upwell has no GENERATED columns. Add a computed one: ALTER TABLE ... ADD COLUMN ",
           Text(column.Name()), " AS ...");
  }
  if (column.CompressionType() != dd::CompressionType::COMPRESSION_AUTO) {
    Refuse("Upwell chooses each column's encoding, so USING COMPRESSION is refused.");
  }
  Field field = MakeField(client.context(), Text(column.Name()), column.Type());
  if (column.HasDefaultValue()) field.default_sql = StorableDefault(client, column.DefaultValue());
  return field;
}

ObjectPtr CreateTable(Client& client, dd::BoundCreateTableInfo& bound) {
  Transaction& transaction = client.transaction();
  const dd::CreateTableInfo& info = bound.Base();
  std::vector<Field> fields = MakeFields(client, info);
  std::optional<Object> object = StartCreating(
      client, ObjectKind::kTable, NameIn(bound.schema, info.GetTableName()), info.on_conflict);
  if (!object) return nullptr;
  bool replaces = object->id != ObjectId{};
  ObjectPtr table = replaces ? transaction.objects().Find(object->id) : transaction.Put(*object);

  SchemaPtr previous = transaction.Table(table->id)->schema;
  Schema schema = NextSchema(*previous, std::move(fields));
  KeepComputedColumns(client, *previous, schema);
  transaction.Edit(table->id, Operation::kCreate)
      .Replace(std::make_shared<const Schema>(std::move(schema)), {});
  if (replaces) RebindViewsUsing(client, *table);
  return table;
}

void DefineObject(Client& client, ObjectKind kind, const ObjectName& name, dd::CreateInfo& info) {
  std::optional<Object> object = StartCreating(client, kind, name, info.on_conflict);
  if (!object) return;
  std::string earlier = object->definition;
  if (kind == ObjectKind::kType) {
    object->definition =
        MakeField(client.context(), name.name, info.Cast<dd::CreateTypeInfo>().type).sql_type;
  } else {
    dd::unique_ptr<dd::CreateInfo> stored = info.Copy();
    stored->SetQualifiedName(dd::Identifier(name.name));
    stored->on_conflict = dd::OnCreateConflict::ERROR_ON_CONFLICT;
    object->definition = stored->ToString();
    // What does not parse now would make the object unusable later.
    client.Parse(object->definition);
  }
  ObjectPtr stored = client.transaction().Put(*object);
  if (stored->definition != earlier) RebindViewsUsing(client, *stored);
}

void DropObject(Transaction& transaction, const ObjectPtr& object, ObjectKind named_kind) {
  // To DuckDB, FUNCTION is another word for MACRO.
  if (object->kind == ObjectKind::kFunction) {
    for (const FunctionUse& use : ColumnsCalling(transaction, *object)) {
      Refuse("Cannot drop function ", object->name.ToString(), ": computed column ", use.column,
             " calls it.");
    }
  } else if (object->kind != named_kind) {
    Refuse(object->name.ToString(), " is a ", KindName(object->kind), ", not a ",
           KindName(named_kind), ". Use DROP ", dd::StringUtil::Upper(KindName(object->kind)), ".");
  }
  RequireUnused(transaction, *object);
  transaction.Drop(*object);
}

}  // namespace upwell::sql
