#pragma once

// Users are objects in the catalog. A grant is kept among the options of the object that it is on,
// so it follows a rename, outlasts a replacement and ends with a drop.

#include <optional>
#include <string_view>
#include <vector>

#include "catalog/objects.h"
#include "upwell/user.h"

namespace upwell {

// What whoever opens the directory is called.
inline constexpr const char* kAdminName = "admin";

// Each includes those before it.
enum class Role { kReader, kWriter, kOwner };
inline constexpr std::array kRoles = {Role::kReader, Role::kWriter, Role::kOwner};

const char* RoleName(Role role);

ObjectPtr FindUser(const ObjectSet& objects, std::string_view name);
bool IsAdmin(const Object& user);
void SetAdmin(Object& user, bool is_admin);
void SetPassword(Object& user, std::string_view password);
// A decoy if there is no such user.
PasswordVerifier VerifierOf(const ObjectSet& objects, std::string_view name);

// These see the grants on the object itself, and not those on what holds it.
bool IsGranted(const Object& object, ObjectId user, Role role);
void SetGranted(Object& object, ObjectId user, Role role, bool is_granted);

// The user who last defined the object. Nothing if that was whoever opened the directory.
std::optional<ObjectId> DefinerOf(const Object& object);
void SetDefiner(Object& object, std::optional<ObjectId> user);

}  // namespace upwell
