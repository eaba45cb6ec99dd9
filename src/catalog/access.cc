#include "catalog/access.h"

#include <algorithm>

#include "base/text.h"

namespace upwell {
namespace {

bool IsContainer(const Object& object) { return object.kind <= ObjectKind::kCollection; }
bool IsRelation(const Object& object) {
  return object.HasRows() || object.kind == ObjectKind::kView;
}

ObjectPtr WorkspaceOf(const ObjectSet& objects, const Object& object) {
  return objects.Find(ObjectKind::kWorkspace, {object.name.workspace});
}

ObjectPtr CollectionOf(const ObjectSet& objects, const Object& object) {
  return objects.Find(ObjectKind::kCollection, {object.name.workspace, object.name.collection});
}

}  // namespace

Access::Access(std::shared_ptr<const ObjectSet> newest, ObjectId user)
    : newest_(std::move(newest)),
      user_id_(user),
      user_(newest_->Find(user)),
      is_admin_(user_ && IsAdmin(*user_)) {}

Access Access::OfDefiner(std::shared_ptr<const ObjectSet> newest, const Object& object) {
  std::optional<ObjectId> definer = DefinerOf(object);
  return definer ? Access(std::move(newest), *definer) : Access();
}

std::string Access::name() const {
  return user_ ? user_->name.name : user_id_ ? "a dropped user" : kAdminName;
}

std::optional<Role> Access::GrantOn(const Object& object) const {
  std::optional<Role> highest;
  for (Role role : kRoles) {
    if (user_ && IsGranted(object, user_->id, role)) highest = role;
  }
  return highest;
}

std::optional<Role> Access::GrantOn(const ObjectPtr& object) const {
  return object ? GrantOn(*object) : std::nullopt;
}

std::optional<Role> Access::RoleOn(const Object& object) const {
  if (is_admin_) return Role::kOwner;
  ObjectPtr newest = newest_->Find(object.id);
  return std::max({GrantOn(newest ? *newest : object), GrantOn(CollectionOf(*newest_, object)),
                   GrantOn(WorkspaceOf(*newest_, object))});
}

bool Access::CanSee(const Object& object) const {
  if (Has(Role::kReader, object)) return true;
  if (IsRelation(object)) return false;
  if (IsContainer(object)) {
    return std::ranges::any_of(newest_->Inside(object),
                               [&](const ObjectPtr& held) { return GrantOn(held).has_value(); });
  }
  ObjectPtr collection = CollectionOf(*newest_, object);
  return collection && CanSee(*collection);
}

std::vector<ObjectPtr> Access::Visible(std::vector<ObjectPtr> objects) const {
  std::erase_if(objects, [&](const ObjectPtr& object) { return !CanSee(*object); });
  return objects;
}

void Access::Require(Role role, const Object& object) const {
  if (Has(role, object)) return;
  throw PermissionDeniedError(Concat("No permission: ", name(), " needs ", RoleName(role), " on ",
                                     KindName(object.kind), " ", object.name.ToString(), "."));
}

void Access::RequireVisible(const Object& object) const {
  if (!CanSee(object)) Require(Role::kReader, object);
}

void Access::RequireAdmin(std::string_view action) const {
  if (is_admin_) return;
  throw PermissionDeniedError(
      Concat("No permission: only an admin may ", action, ", and ", name(), " is not one."));
}

void Access::Claim(const ObjectSet& objects, Object& object) const {
  SetDefiner(object, user_id_);
  if (is_admin_) return;
  // A function runs with the rights of whoever calls it, and can take a built-in one's name.
  if (!IsContainer(object) && !IsRelation(object) && object.kind != ObjectKind::kType)
    RequireAdmin("store a function or a macro");
  if (object.id != ObjectId{}) return Require(Role::kOwner, object);
  Require(Role::kWriter,
          *(IsContainer(object) ? WorkspaceOf(objects, object) : CollectionOf(objects, object)));
  if (!Has(Role::kOwner, object)) SetGranted(object, user_->id, Role::kOwner, true);
}

}  // namespace upwell
