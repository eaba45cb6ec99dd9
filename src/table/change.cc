#include "table/change.h"

namespace upwell {
namespace {

// A field's rows are left out when they are the assigned ones, as they nearly always are.
struct StoredChange {
  bool replaced = false;
  RowIdSet inserted;
  RowIdSet deleted;
  RowIdSet assigned;
  std::map<FieldId, std::optional<RowIdSet>> updated;

  static auto Members(auto& self) {
    return std::tie(self.replaced, self.inserted, self.deleted, self.assigned, self.updated);
  }
};

}  // namespace

RowIdSet Change::Updated(FieldId field) const {
  auto found = updated.find(field);
  return found == updated.end() ? RowIdSet() : found->second;
}

void Change::Add(const Change& later) {
  replaced |= later.replaced;
  inserted |= later.inserted;
  deleted |= later.deleted;
  assigned |= later.assigned;
  for (const auto& [field, rows] : later.updated) updated[field] |= rows;
}

void Change::Encode(Encoder& out) const {
  StoredChange stored{replaced, inserted, deleted, assigned, {}};
  for (const auto& [field, rows] : updated) {
    stored.updated[field] = rows == assigned ? std::nullopt : std::optional(rows);
  }
  out.Put(stored);
}

Change Change::Decode(Decoder& in) {
  auto stored = in.Get<StoredChange>();
  Change change{stored.replaced, stored.inserted, stored.deleted, stored.assigned, {}};
  for (const auto& [field, rows] : stored.updated) {
    change.updated[field] = rows.value_or(stored.assigned);
  }
  return change;
}

}  // namespace upwell
