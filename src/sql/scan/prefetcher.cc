#include "sql/scan/prefetcher.h"

#include <algorithm>
#include <map>

namespace upwell::sql {
namespace {

// Morsels are fetched this many together, so that neighbours can share a request.
constexpr size_t kWindow = 8;

}  // namespace

void Prefetcher::Advance(const ScanPlan& plan, const std::vector<Morsel>& morsels, size_t next,
                         bool expects_rows) {
  const CellReader& reader = plan.table.reader;
  if (!reader.IsRemote()) return;
  std::vector<dd::column_t> columns;
  if (expects_rows || plan.filters.empty() || morsels[next].only) columns = plan.outputs;
  for (const ScanPlan::Filter& filter : plan.filters) columns.push_back(filter.column);
  Fields fields = plan.FieldsOf(columns);
  if (fields.empty()) return;
  const std::vector<FragmentPtr>& fragments = plan.table.snapshot->fragments;

  std::scoped_lock lock(mutex_);
  while (fetched_until_ < std::min(morsels.size(), next + std::min(next, kWindow) + 1)) {
    size_t end = std::min(morsels.size(), fetched_until_ + std::clamp<size_t>(next, 1, kWindow));
    std::map<size_t, Bitmap> positions;
    for (; fetched_until_ < end; ++fetched_until_) {
      const Morsel& morsel = morsels[fetched_until_];
      Bitmap span = Bitmap::Range(morsel.span.begin, morsel.span.end);
      positions[morsel.fragment] |= morsel.only ? span & *morsel.only : span;
    }
    // A chunk's place is in its file's footer, so those go one window further ahead.
    for (size_t i = end; next > 0 && i < std::min(morsels.size(), end + kWindow); ++i) {
      reader.PrefetchFooters(*fragments[morsels[i].fragment], fields);
    }
    for (const auto& [index, wanted] : positions)
      reader.Prefetch(*fragments[index], fields, wanted);
  }
}

}  // namespace upwell::sql
