#include "sql/scan/morsels.h"

#include <utility>

#include "sql/scan/sought_values.h"
#include "storage/lookup_costs.h"

namespace upwell::sql {
namespace {

// Fewer rows than this are not worth waking another thread for.
constexpr uint64_t kRowsPerThread = 100'000;

// Finds rows by the values that the filters list, where that beats scanning for them.
class Lookups {
 public:
  explicit Lookups(const ScanPlan& plan) : reader_(plan.table.reader) {
    for (const ScanPlan::Filter& filter : plan.filters) {
      if (dd::IsVirtualColumn(filter.column) || plan.table.only) continue;
      if (auto sought = SoughtValues(*filter.expression->expr, filter.type)) {
        sought_.emplace_back(plan.table.entry.fields()[filter.column], std::move(*sought));
      }
    }
  }

  std::optional<Bitmap> In(const Fragment& fragment) const {
    for (const auto& [field, values] : sought_) {
      if (std::optional<Bitmap> found = reader_.LookUp(fragment, *field, values)) return found;
    }
    return std::nullopt;
  }

 private:
  const CellReader& reader_;
  std::vector<std::pair<const Field*, ValueFilter>> sought_;
};

}  // namespace

ScanWork PlanMorsels(dd::ClientContext& context, const ScanPlan& plan,
                     const std::vector<dd::column_t>& columns) {
  ScanWork work;
  Fields fields = plan.FieldsOf(columns);
  uint64_t rows = 0;
  Lookups lookups(plan);
  const std::vector<FragmentPtr>& fragments = plan.table.snapshot->fragments;
  for (size_t index = 0; index < fragments.size(); ++index) {
    const Fragment& fragment = *fragments[index];
    if (plan.CanSkip(context, fragment, {0, fragment.rows()})) continue;
    std::optional<Bitmap> only = plan.table.only ? (*plan.table.only)[index] : lookups.In(fragment);
    if (only) rows += only->size() * kScatteredRowCost;
    for (Span span : fragment.Spans(fields, only ? only->size() : UINT64_MAX)) {
      if (only ? only->CountIn(span.begin, span.end) == 0 : plan.CanSkip(context, fragment, span))
        continue;
      work.morsels.push_back({index, span, only});
      // A wide fragment's small groups count for as much as full ones.
      if (!only) rows += span.size() < fragment.rows() ? GroupRowsFor(0) : span.size();
    }
  }
  work.threads = 1 + rows / kRowsPerThread;
  return work;
}

}  // namespace upwell::sql
