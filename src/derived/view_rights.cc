#include "derived/view_rights.h"

namespace upwell {
namespace {

ObjectPtr FindHiddenSource(const Transaction& transaction, const Access& access,
                           const ViewDefinition& definition) {
  std::vector<ObjectId> ids = definition.uses;
  for (const ViewSource& source : definition.sources) ids.push_back(source.table);
  for (ObjectId id : ids) {
    ObjectPtr object = transaction.objects().Find(id);
    if (object && !access.CanSee(*object)) return object;
  }
  return nullptr;
}

}  // namespace

Access OwnerOf(const Transaction& transaction, const Object& view) {
  return Access::OfDefiner(transaction.store().Known().objects, view);
}

bool CanReadSources(const Transaction& transaction, const Access& access,
                    const ViewDefinition& definition) {
  // Files are sources that only an admin may read.
  return access.is_admin() || (!definition.volatility.ends_with(kReadsOutside) &&
                               !FindHiddenSource(transaction, access, definition));
}

void RequireReadableSources(const Transaction& transaction, const Access& access,
                            const ViewDefinition& definition) {
  if (ObjectPtr hidden = FindHiddenSource(transaction, access, definition))
    access.RequireVisible(*hidden);
}

}  // namespace upwell
