#include "table/rewriter.h"

#include <algorithm>
#include <utility>

namespace upwell {

Rewriter::Rewriter(Transaction& transaction, ObjectId table, Operation operation,
                   const SchemaPtr& schema, bool keeps_ids)
    : draft_(transaction.Edit(table, operation)),
      table_(draft_.current()),
      schema_(keeps_ids ? table_->schema : schema),
      keeps_ids_(keeps_ids),
      writer_(transaction.Files(table), schema_->All()),
      reader_(transaction.store().reader()) {
  if (!keeps_ids_) return;
  Fields visible = schema_->Visible();
  for (const FragmentPtr& fragment : table_->fragments) {
    for (const Bitmap& positions : fragment->InSpans(fragment->Live(), visible)) {
      std::vector<Digest> digests = DigestRows(reader_.Read(*fragment, visible, positions), seed_);
      auto digest = digests.begin();
      for (RowId id : reader_.ReadIds(*fragment, positions)) old_rows_.Add(*digest++, id);
    }
  }
}

void Rewriter::Add(Batch rows) {
  RowBatch batch{std::move(rows)};
  if (keeps_ids_) {
    Batch visible(batch.columns.begin(), batch.columns.begin() + std::ssize(schema_->fields));
    for (Digest digest : DigestRows(visible, seed_)) {
      batch.ids.push_back(old_rows_.Take(digest).value_or(kFirstProvisionalRowId));
    }
    RowId next = draft_.ClaimRowIds(std::ranges::count(batch.ids, kFirstProvisionalRowId));
    for (RowId& id : batch.ids) {
      if (id == kFirstProvisionalRowId) id = next++;
    }
  }
  writer_.Add(std::move(batch));
}

void Rewriter::Finish() {
  if (!keeps_ids_) {
    draft_.Replace(schema_, {});
    return draft_.Insert(writer_.Finish());
  }
  for (const auto& [fragment, positions] :
       reader_.Locate(*table_, RowIdSet::Of(old_rows_.Remaining()))) {
    draft_.Delete(fragment->id(), positions);
  }
  for (SnapshotPtr rest = draft_.current(); const FragmentPtr& fragment : rest->fragments) {
    draft_.Remove(fragment->id(), fragment->Live());
  }
  draft_.Place(writer_.Finish());
}

}  // namespace upwell
