#include "table/compaction.h"

namespace upwell {
namespace {

constexpr uint64_t kWorthwhileRows = 1000;
constexpr uint64_t kWorthwhileOneIn = 5;
constexpr size_t kWorthwhileSmallFragments = 16;

bool IsSmall(const Fragment& fragment) {
  uint64_t rows = fragment.LiveCount();
  return rows < kFragmentRows / 2 && rows * fragment.base->RowBytes() < kFragmentBytes / 2;
}

// Deleted rows, and rows that a scan has to patch.
uint64_t WastedRows(const Fragment& fragment) {
  uint64_t rows = fragment.deleted.size();
  for (const Overlay& overlay : fragment.overlays) {
    if (overlay.positions.size() < fragment.LiveCount()) rows += overlay.positions.size();
  }
  return rows;
}

bool NeedsRewriting(const Fragment& fragment, const Schema& schema, CompactionGoal goal) {
  if (goal == CompactionGoal::kWorthwhile) {
    return WastedRows(fragment) >= std::max(kWorthwhileRows, fragment.rows() / kWorthwhileOneIn);
  }
  auto is_obsolete = [&](const StoredColumn& column) {
    if (column.field < kFirstUserField) return false;
    const Field* field = schema.Find(column.field);
    if (field == nullptr || field->TypeRevision() != column.type_revision) return true;
    return goal == CompactionGoal::kErase && field->computation && column.bounds.has_value &&
           fragment.States(field->id).fresh.size() < fragment.rows();
  };
  return !fragment.deleted.empty() || !fragment.overlays.empty() ||
         std::ranges::any_of(fragment.base->columns, is_obsolete);
}

}  // namespace

CompactionPlan PlanCompaction(const Snapshot& table, CompactionGoal goal) {
  size_t enough_small = goal == CompactionGoal::kWorthwhile ? kWorthwhileSmallFragments : 2;
  CompactionPlan plan;
  std::vector<FragmentPtr> run;
  bool run_needs_it = false;
  auto end_run = [&] {
    if (run_needs_it || run.size() >= enough_small) plan.push_back(run);
    run.clear();
    run_needs_it = false;
  };
  for (const FragmentPtr& fragment : table.fragments) {
    bool needs_it = NeedsRewriting(*fragment, *table.schema, goal);
    if (needs_it || IsSmall(*fragment)) {
      run.push_back(fragment);
      run_needs_it |= needs_it;
    } else {
      end_run();
    }
  }
  end_run();
  return plan;
}

int64_t Compact(Transaction& transaction, ObjectId table, const CompactionPlan& plan,
                Monitor& monitor) {
  SchemaPtr schema = transaction.Table(table)->schema;
  uint64_t rows = 0;
  for (const std::vector<FragmentPtr>& run : plan) {
    FragmentWriter writer(transaction.Files(table), schema->All());
    for (const FragmentPtr& fragment : run) {
      writer.AddLiveRows(*fragment, [&] { monitor.Check(); });
      rows += fragment->LiveCount();
    }
    SwapFragments(transaction.Edit(table, Operation::kOptimize), run, writer.Finish());
  }
  return static_cast<int64_t>(rows);
}

void SwapFragments(Draft& draft, const std::vector<FragmentPtr>& run,
                   const std::vector<FragmentPtr>& rewritten) {
  draft.Place(rewritten, run.front()->id());
  for (const FragmentPtr& fragment : run) draft.Remove(fragment->id(), fragment->Live());
}

}  // namespace upwell
