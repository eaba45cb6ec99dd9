#include "table/row_diff.h"

namespace upwell {

RowIdSet LiveRows(const CellReader& reader, const Snapshot& snapshot) {
  RowIdSet rows;
  for (const FragmentPtr& fragment : snapshot.fragments) {
    rows |= reader.IdsOf(*fragment, fragment->Live());
  }
  return rows;
}

RowDiff DiffRows(Store& store, const Snapshot& before, const Snapshot& after,
                 const Fields& fields) {
  auto was_redefined = [&](const Field* field) {
    const Field* old = before.schema->Find(field->id);
    return old != nullptr && old->computation &&
           !before.schema->ComputesAlike(field->id, *after.schema);
  };
  std::optional<Change> change =
      store.ChangeBetween(after.table, before.position(), after.sequence);
  if (!change || change->replaced || std::ranges::any_of(fields, was_redefined)) {
    RowIdSet old_rows = LiveRows(store.reader(), before);
    RowIdSet new_rows = LiveRows(store.reader(), after);
    return {new_rows - old_rows, old_rows - new_rows, old_rows & new_rows};
  }
  RowIdSet updated;
  for (const Field* field : fields) updated |= change->Updated(field->id);
  return {change->inserted - change->deleted, change->deleted - change->inserted,
          updated - change->inserted - change->deleted};
}

ArrayPtr ReadAsOf(const RowGather& rows, const Snapshot& snapshot, const Field& field,
                  const CellReader::Widener& convert) {
  const Field* old = snapshot.schema->Find(field.id);
  // A column that was added since has its initial value in every older row.
  if (old == nullptr) return rows.Read(field);
  ArrayPtr values = rows.Read(*old);
  return old->sql_type == field.sql_type ? values : convert(values, old->sql_type, field.sql_type);
}

}  // namespace upwell
