#include "sql/incremental/stage.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace upwell::sql::incremental {

void Stage::Prepare(dd::ClientContext& context, Columns visible, uint64_t seed) {
  columns_ = std::move(visible);
  // A table needs a column, even if only the number of its rows matters.
  if (columns_.empty()) {
    Definition filler = Definition::Of(Truth(true));
    above_.push_back(Extend(Make({.kind = Relation::Kind::kOneRow}), {filler}));
    columns_ = {filler.column};
  }
  visible_count_ = columns_.size();
  for (const Column& column : Plan(context, seed)) {
    if (std::ranges::count(columns_, column) == 0) columns_.push_back(column);
  }
  for (size_t i = 0; i < columns_.size(); ++i) source_->positions.emplace(columns_[i], i);
  NoteReads(*Over(input_), {columns_.begin(), columns_.end()});
}

RelationPtr Stage::Above(RelationPtr rows) const {
  for (const RelationPtr& op : above_) {
    if (!rows) break;
    Relation copy = *op;
    copy.inputs = {std::move(rows)};
    copy.columns.clear();
    rows = Make(std::move(copy));
  }
  return rows;
}

ColumnSet Stage::Wanted() const {
  ColumnSet wanted(columns_.begin(), columns_.begin() + static_cast<ptrdiff_t>(visible_count_));
  for (const RelationPtr& op : above_ | std::views::reverse) wanted.merge(op->Needs(wanted, 0));
  return wanted;
}

Fields Stage::FieldsOf(const StageRun& run, const Columns& columns) const {
  Fields all = run.stored->schema->All();
  Fields fields;
  for (const Column& column : columns) fields.push_back(all[source_->positions.at(column)]);
  return fields;
}

}  // namespace upwell::sql::incremental
