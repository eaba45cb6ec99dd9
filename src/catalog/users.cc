#include "catalog/users.h"

#include "base/text.h"
#include "catalog/password.h"

namespace upwell {
namespace {

constexpr const char* kAdminKey = "admin";
constexpr const char* kDefinerKey = "definer";

std::string GrantKey(ObjectId user, Role role) {
  return std::string("grant.") + RoleName(role) + '.' + std::to_string(Number(user));
}

void SetMark(OptionMap& options, const std::string& key, bool is_set) {
  options.erase(key);
  if (is_set) options.emplace(key, "");
}

}  // namespace

const char* RoleName(Role role) {
  return role == Role::kReader ? "READER" : role == Role::kWriter ? "WRITER" : "OWNER";
}

ObjectPtr FindUser(const ObjectSet& objects, std::string_view name) {
  return objects.Find(ObjectKind::kUser, {.name = std::string(name)});
}

bool IsAdmin(const Object& user) { return user.options.contains(kAdminKey); }

void SetAdmin(Object& user, bool is_admin) { SetMark(user.options, kAdminKey, is_admin); }

void SetPassword(Object& user, std::string_view password) {
  user.definition = FormatVerifier(MakeVerifier(password));
}

PasswordVerifier VerifierOf(const ObjectSet& objects, std::string_view name) {
  if (ObjectPtr user = FindUser(objects, name)) return ParseVerifier(user->definition);
  // This id is random, lasts as long as the database, and is shown to nobody.
  ObjectId secret = objects.Find(ObjectKind::kWorkspace, {kDefaultWorkspace})->id;
  return MakeDecoy(std::to_string(Number(secret)), Lower(name));
}

bool IsGranted(const Object& object, ObjectId user, Role role) {
  return !object.options.empty() && object.options.contains(GrantKey(user, role));
}

void SetGranted(Object& object, ObjectId user, Role role, bool is_granted) {
  SetMark(object.options, GrantKey(user, role), is_granted);
}

std::optional<ObjectId> DefinerOf(const Object& object) {
  auto definer = object.options.find(kDefinerKey);
  if (definer == object.options.end()) return std::nullopt;
  return ObjectId{std::stoll(definer->second)};
}

void SetDefiner(Object& object, std::optional<ObjectId> user) {
  object.options.erase(kDefinerKey);
  if (user) object.options.emplace(kDefinerKey, std::to_string(Number(*user)));
}

}  // namespace upwell
