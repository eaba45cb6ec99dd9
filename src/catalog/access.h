#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "catalog/users.h"

namespace upwell {

// What one user may do at one instant. Every question of authority is answered here.
class Access {
 public:
  // That of whoever opened the directory, which is everything.
  Access() = default;
  // Grants are read from `newest` even for an object of an older snapshot, so that an open
  // transaction keeps no right that was revoked. A user who was dropped may do nothing.
  Access(std::shared_ptr<const ObjectSet> newest, ObjectId user);
  // The rights that an object's stored SQL runs with.
  static Access OfDefiner(std::shared_ptr<const ObjectSet> newest, const Object& object);

  bool is_admin() const { return is_admin_; }
  bool was_dropped() const { return user_id_ && !user_; }
  std::optional<ObjectId> user_id() const { return user_id_; }
  std::string name() const;

  // The highest role, whether it was granted on the object or on what holds it.
  std::optional<Role> RoleOn(const Object& object) const;
  bool Has(Role role, const Object& object) const { return is_admin_ || RoleOn(object) >= role; }
  // Tables and views need READER. Any grant inside a workspace or a collection shows it, along with
  // the collection's functions, macros and types.
  bool CanSee(const Object& object) const;
  std::vector<ObjectPtr> Visible(std::vector<ObjectPtr> objects) const;

  // These throw PermissionDeniedError.
  void Require(Role role, const Object& object) const;
  void RequireVisible(const Object& object) const;
  void RequireAdmin(std::string_view action) const;
  // Checks that the user may create the object, or replace it if it has an id already. Notes them
  // as its definer, and makes them its OWNER.
  void Claim(const ObjectSet& objects, Object& object) const;

 private:
  std::optional<Role> GrantOn(const ObjectPtr& object) const;
  std::optional<Role> GrantOn(const Object& object) const;

  std::shared_ptr<const ObjectSet> newest_;
  std::optional<ObjectId> user_id_;
  ObjectPtr user_;
  bool is_admin_ = true;
};

}  // namespace upwell
