#include "sql/scan/system_views.h"

namespace upwell::sql {

Listing ListUsers(Transaction& transaction, const Access& access) {
  Listing out{{{"name", kText}, {"is_admin", kFlag}}};
  for (const ObjectPtr& user : transaction.objects().OfKind(ObjectKind::kUser)) {
    if (access.is_admin() || access.user_id() == user->id) out.Add(user->name.name, IsAdmin(*user));
  }
  return out;
}

Listing ListGrants(Transaction& transaction, const Access& access) {
  Listing out{{{"user_name", kText}, {"role", kText}, {"kind", kText}, {"name", kText}}};
  const ObjectSet& objects = transaction.objects();
  std::vector<ObjectPtr> targets;
  for (const ObjectPtr& workspace : objects.OfKind(ObjectKind::kWorkspace)) {
    targets.push_back(workspace);
    std::ranges::copy(objects.Inside(*workspace), std::back_inserter(targets));
  }
  for (const ObjectPtr& user : objects.OfKind(ObjectKind::kUser)) {
    for (const ObjectPtr& target : targets) {
      for (Role role : kRoles) {
        if (!IsGranted(*target, user->id, role) ||
            !access.Has(access.user_id() == user->id ? role : Role::kOwner, *target)) {
          continue;
        }
        out.Add(user->name.name, std::string(RoleName(role)), std::string(KindName(target->kind)),
                target->name.ToString());
      }
    }
  }
  return out;
}

}  // namespace upwell::sql
