#include "derived/view_definition.h"

#include <set>

#include "base/text.h"

namespace upwell {
namespace {

bool Reaches(const ObjectSet& objects, const Object& view, ObjectId goal,
             std::set<ObjectId>& seen) {
  return std::ranges::any_of(ViewDefinition::Of(view).sources, [&](const ViewSource& source) {
    ObjectPtr next = objects.Find(source.table);
    return source.table == goal ||
           (next && next->kind == ObjectKind::kMaterializedView &&
            seen.insert(source.table).second && Reaches(objects, *next, goal, seen));
  });
}

}  // namespace

const ViewSource* ViewDefinition::FindSource(ObjectId table) const {
  auto source = std::ranges::find(sources, table, &ViewSource::table);
  return source == sources.end() ? nullptr : &*source;
}

bool ViewDefinition::DependsOn(ObjectId object) const {
  return FindSource(object) != nullptr || std::ranges::count(uses, object) > 0;
}

std::vector<ObjectPtr> ViewsUsing(const ObjectSet& objects, ObjectId object,
                                  std::optional<FieldId> field) {
  std::vector<ObjectPtr> views = objects.OfKind(ObjectKind::kMaterializedView);
  std::erase_if(views, [&](const ObjectPtr& view) {
    auto definition = ViewDefinition::Of(*view);
    const ViewSource* source = definition.FindSource(object);
    return field ? source == nullptr || !source->Reads(*field) : !definition.DependsOn(object);
  });
  return views;
}

void RequireUnused(Transaction& transaction, const Object& object, const Field* field) {
  std::string what = Concat(KindName(object.kind), " ", object.name.ToString());
  std::optional<FieldId> field_id;
  if (field != nullptr) {
    what = Concat("column \"", field->name, "\" of ", what);
    field_id = field->id;
  }
  auto refuse_if_used = [what, id = object.id, field_id](const ObjectSet& objects) {
    std::vector<std::string> names;
    for (const ObjectPtr& view : ViewsUsing(objects, id, field_id)) {
      names.push_back(view->name.ToString());
    }
    if (names.empty()) return;
    throw InvalidStatementError(Concat("Cannot drop ", what, ": it is used by materialized view ",
                                       Join(names), ". Drop or replace that first."));
  };
  refuse_if_used(transaction.objects());
  transaction.CheckAtCommit(
      [refuse_if_used, &transaction](auto& /*sql*/, const DatabaseState& head) {
        if (head.objects == transaction.state().objects) return;
        ObjectSet merged = *head.objects;
        merged.Apply(transaction.Savepoint().object_changes);
        refuse_if_used(merged);
      });
}

void RequireSoundSources(Transaction& transaction, const Object& view) {
  std::set<ObjectId> seen;
  if (Reaches(transaction.objects(), view, view.id, seen)) {
    throw InvalidStatementError(Concat("Materialized view ", view.name.ToString(),
                                       " would read itself, and such a cycle is not allowed."));
  }
  transaction.CheckAtCommit([view, &transaction](auto& /*sql*/, const DatabaseState& head) {
    auto has_changed = [&](ObjectId id) {
      ObjectPtr before = transaction.state().objects->Find(id);
      ObjectPtr now = head.objects->Find(id);
      if (!before) return false;
      if (!now || now->definition != before->definition) return true;
      Store& store = transaction.store();
      return before->kind == ObjectKind::kTable &&
             store.Load(id, head.sequence)->schema_version !=
                 store.Load(id, transaction.sequence())->schema_version;
    };
    auto definition = ViewDefinition::Of(view);
    if (std::ranges::any_of(definition.uses, has_changed) ||
        std::ranges::any_of(definition.sources, has_changed, &ViewSource::table)) {
      throw ConflictError(Concat("Another writer committed a change to what ", view.name.ToString(),
                                 " reads. Nothing was written. Run the statement again."));
    }
  });
}

ViewSources CurrentSources(Transaction& transaction, const ViewDefinition& definition) {
  ViewSources current{.definition_id = definition.id};
  for (const ViewSource& source : definition.sources) {
    // Uncommitted rows have no version yet, so such a view starts out behind.
    bool is_committed = !transaction.HasChanged(source.table);
    current.versions[source.table] =
        is_committed ? transaction.Table(source.table)->version : TableVersion{};
  }
  return current;
}

bool IsBehind(Transaction& transaction, const Object& view, const ViewDefinition& definition) {
  SnapshotPtr rows = transaction.Table(view.id);
  return rows->sources.definition_id != definition.id ||
         std::ranges::any_of(definition.sources, [&](const ViewSource& source) {
           return transaction.Table(source.table)
               ->HasChangedSince(rows->sources.versions.at(source.table), source.read);
         });
}

}  // namespace upwell
