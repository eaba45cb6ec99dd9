#include "catalog/objects.h"

#include "base/text.h"

namespace upwell {
namespace {

char NamespaceOf(ObjectKind kind) {
  if (kind == ObjectKind::kFunction) kind = ObjectKind::kMacro;
  bool is_relation = kind == ObjectKind::kMaterializedView || kind == ObjectKind::kView;
  return static_cast<char>('a' + static_cast<int>(is_relation ? ObjectKind::kTable : kind));
}

// The wanted objects among those whose names are of the same sort as the kind's.
template <typename Wanted>
std::vector<ObjectPtr> NamedLike(const SharedMap<std::string, ObjectPtr>& by_name, ObjectKind kind,
                                 const Wanted& is_wanted) {
  std::vector<ObjectPtr> objects;
  by_name.VisitFrom({NamespaceOf(kind)}, [&](const ObjectPtr& object) {
    if (is_wanted(*object)) objects.push_back(object);
    return NamespaceOf(object->kind) == NamespaceOf(kind);
  });
  return objects;
}

}  // namespace

const char* KindName(ObjectKind kind) {
  switch (kind) {
    case ObjectKind::kWorkspace:
      return "workspace";
    case ObjectKind::kCollection:
      return "collection";
    case ObjectKind::kTable:
      return "table";
    case ObjectKind::kMaterializedView:
      return "materialized view";
    case ObjectKind::kView:
      return "view";
    case ObjectKind::kMacro:
      return "macro";
    case ObjectKind::kTableMacro:
      return "table macro";
    case ObjectKind::kType:
      return "type";
    case ObjectKind::kSetting:
      return "setting";
    case ObjectKind::kFunction:
      return "function";
    case ObjectKind::kViewState:
      return "state of a view";
    case ObjectKind::kUser:
      return "user";
  }
  return "object";
}

std::string ObjectName::ToString() const {
  std::vector<std::string> parts = {workspace, collection, name};
  std::erase(parts, "");
  return Join(parts, ".");
}

std::string ObjectName::ToSql() const {
  return Join({Quote(workspace, '"'), Quote(collection, '"'), Quote(name, '"')}, ".");
}

std::string NameKey(ObjectKind kind, const ObjectName& name) {
  return NamespaceOf(kind) + Lower(name.workspace + '\0' + name.collection + '\0' + name.name);
}

ObjectPtr ObjectSet::Find(ObjectId id) const { return by_id_.Find(id); }

ObjectPtr ObjectSet::Find(ObjectKind kind, const ObjectName& name) const {
  return by_name_.Find(NameKey(kind, name));
}

std::vector<ObjectPtr> ObjectSet::OfKind(ObjectKind kind) const {
  if (kind != ObjectKind::kMaterializedView)
    return NamedLike(by_name_, kind, [&](const Object& object) { return object.kind == kind; });
  return NamedLike(views_, kind, [](const Object& /*view*/) { return true; });
}

std::vector<ObjectPtr> ObjectSet::WithRows() const {
  return NamedLike(by_name_, ObjectKind::kTable,
                   [](const Object& object) { return object.HasRows(); });
}

std::vector<ObjectId> ObjectSet::PartsOf(ObjectId table) const {
  std::vector<ObjectId> parts;
  for (ObjectId id = table; Find(id); id = Next(id)) parts.push_back(id);
  return parts;
}

Object ViewState(const Object& view, size_t index) {
  int64_t id = Number(view.id) + 1 + static_cast<int64_t>(index);
  return {.id = ObjectId{id}, .kind = ObjectKind::kViewState, .name = {.name = std::to_string(id)}};
}

std::vector<ObjectPtr> ObjectSet::Inside(const Object& container) const {
  std::vector<ObjectPtr> objects;
  by_name_.VisitFrom({}, [&](const ObjectPtr& object) {
    if (object->id != container.id && SameName(object->name.workspace, container.name.workspace) &&
        (container.kind == ObjectKind::kWorkspace ||
         SameName(object->name.collection, container.name.collection))) {
      objects.push_back(object);
    }
    return true;
  });
  return objects;
}

void ObjectSet::Apply(const ObjectChanges& changes) {
  // Names are freed first, since one change may take the name that another gives up.
  for (const auto& [id, object] : changes) {
    ObjectPtr old = Find(id);
    if (!old) continue;
    by_name_.Erase(NameKey(old->kind, old->name));
    views_.Erase(NameKey(old->kind, old->name));
    by_id_.Erase(id);
  }
  for (const auto& [id, object] : changes) {
    if (!object) continue;
    std::string key = NameKey(object->kind, object->name);
    by_id_.Put(id, object);
    by_name_.Put(key, object);
    if (object->kind == ObjectKind::kMaterializedView) views_.Put(key, object);
  }
}

ObjectChanges ReadObjectChanges(SqlConnection& sql, Sequence after) {
  ObjectChanges changes;
  sql.Run("SELECT id, record FROM objects WHERE sequence > ?", {after}, [&](const SqlRow& row) {
    ObjectId id{};
    std::optional<std::string> record;
    row.Into(id, record);
    changes[id] = record ? FromBytes<ObjectPtr>(*record) : nullptr;
  });
  return changes;
}

void WriteObjectChanges(SqlConnection& sql, const ObjectChanges& changes, Sequence sequence,
                        Instant now) {
  for (const auto& [id, object] : changes) {
    std::string bytes = object ? ToBytes(object) : "";
    sql.Run(R"(INSERT INTO objects VALUES (?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET
                 sequence = excluded.sequence, changed_at = excluded.changed_at,
                 record = excluded.record)",
            {id, sequence, now, object ? std::optional(SqlBytes{bytes}) : std::nullopt});
  }
}

std::vector<DroppedTable> ReadDroppedTables(SqlConnection& sql) {
  std::vector<DroppedTable> tables;
  sql.Run(R"(SELECT id, sequence, changed_at FROM objects WHERE record IS NULL
             AND EXISTS (SELECT 1 FROM commits WHERE table_id = objects.id))",
          {}, [&](const SqlRow& row) {
            DroppedTable& table = tables.emplace_back();
            row.Into(table.id, table.sequence, table.dropped_at);
          });
  return tables;
}

}  // namespace upwell
