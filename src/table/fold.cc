#include "table/fold.h"

#include <algorithm>
#include <bit>
#include <set>

namespace upwell {
namespace {

// Each tier holds files this many times as large as the last, and is merged when it has this many.
constexpr size_t kFanIn = 8;
constexpr uint64_t kFoldableBytes = 4 << 20;
constexpr uint64_t kFoldableFragmentRows = 32 << 10;
// Past this many overlays, small ones are merged even if they hold different columns.
constexpr size_t kCrowdedOverlays = 64;

int TierOf(uint64_t rows) { return (static_cast<int>(std::bit_width(rows)) - 1) / 3; }

// Whether any of the positions is in none of the layers, which may be left merged into one.
bool ShowsThrough(const Bitmap& positions, std::vector<Bitmap>& layers) {
  if (positions.empty()) return false;
  // One position usually settles it, and spares a pass over them all.
  auto hides_first = [&](const Bitmap& layer) { return layer.Contains(positions.Min()); };
  if (std::ranges::none_of(layers, hides_first)) return true;
  for (; layers.size() > 1; layers.pop_back()) layers.front() |= layers.back();
  return !(positions - layers.front()).empty();
}

class Folder {
 public:
  Folder(Draft& draft, const TableFiles& files, FoldScope scope)
      : draft_(draft), files_(files), scope_(scope) {}

  void Run() {
    SnapshotPtr start = draft_.current();
    std::set<const Fragment*> unchanged;
    for (const FragmentPtr& fragment : draft_.base()->fragments) unchanged.insert(fragment.get());
    for (const FragmentPtr& fragment : start->fragments) {
      if (!unchanged.contains(fragment.get()) && fragment->overlays.size() > 1) {
        FoldOverlays(*fragment);
      }
    }
    while (FoldLastFragments()) {
    }
  }

 private:
  void FoldOverlays(Fragment fragment) {
    size_t count = fragment.overlays.size();
    // Small ones wait for their tier, which costs less than looking at every commit.
    if (scope_ == FoldScope::kEverything && TierOf(fragment.overlays.back().positions.size()) > 1) {
      DropHiddenOverlays(fragment);
    }
    while (draft_.merges_at_commit() && MergeFullTier(fragment)) {
    }
    if (fragment.overlays.size() != count) draft_.Put(std::move(fragment));
  }

  void DropHiddenOverlays(Fragment& fragment) const {
    std::map<FieldId, std::vector<Bitmap>> above;
    for (size_t i = fragment.overlays.size(); i-- > 0;) {
      const Overlay& overlay = fragment.overlays[i];
      bool shows = false;
      for (FieldId field : LiveFields(overlay, draft_.schema())) {
        shows = shows || ShowsThrough(overlay.positions, above[field]);
        above[field].push_back(overlay.positions);
      }
      if (!shows) fragment.overlays.erase(fragment.overlays.begin() + static_cast<ptrdiff_t>(i));
    }
  }

  bool MergeFullTier(Fragment& fragment) const {
    if (fragment.overlays.size() < kFanIn) return false;
    const Fragment* committed =
        scope_ == FoldScope::kUncommitted ? draft_.base()->Find(fragment.id()) : nullptr;
    auto tiers = FullTiers(fragment, draft_.schema(), [&](const Overlay& overlay) {
      return committed == nullptr || !committed->HasOverlay(overlay.file->id);
    });
    if (!tiers.empty()) Merge(fragment, tiers.front());
    return !tiers.empty();
  }

  // The merged overlay holds current values, so it is right on top whatever lay between its parts.
  void Merge(Fragment& fragment, const std::vector<Overlay>& parts) const {
    Bitmap positions;
    std::set<FieldId> ids;
    std::set<FileId> merged;
    for (const Overlay& part : parts) {
      positions |= part.positions;
      for (FieldId field : LiveFields(part, draft_.schema())) ids.insert(field);
      merged.insert(part.file->id);
    }
    positions -= fragment.deleted;
    Fields fields;
    std::vector<std::vector<ArrayPtr>> columns;
    for (FieldId id : ids) {
      fields.push_back(&draft_.schema().Get(id));
      columns.push_back({files_.store.reader().Read(fragment, *fields.back(), positions)});
    }
    std::erase_if(fragment.overlays, [&](const Overlay& o) { return merged.contains(o.file->id); });
    if (positions.empty() || fields.empty()) return;
    fragment.overlays.push_back(files_.WriteOverlay(positions, fields, std::move(columns)));
  }

  bool IsFoldable(const Fragment& fragment) const {
    uint64_t bytes = fragment.base->decoded_bytes;
    for (const Overlay& overlay : fragment.overlays) bytes += overlay.file->decoded_bytes;
    return fragment.rows() < kFoldableFragmentRows && bytes <= kFoldableBytes &&
           (scope_ == FoldScope::kEverything || fragment.IsProvisional());
  }

  // Only neighbours are merged, so rows keep their order.
  bool FoldLastFragments() {
    SnapshotPtr snapshot = draft_.current();
    const std::vector<FragmentPtr>& fragments = snapshot->fragments;
    auto first = fragments.end();
    for (int tier = 0; tier <= TierOf(kFoldableFragmentRows); ++tier) {
      size_t in_tier = 0;
      for (; first != fragments.begin() && IsFoldable(*first[-1]) &&
             TierOf(first[-1]->rows()) <= tier;
           --first) {
        ++in_tier;
      }
      if (in_tier < kFanIn) continue;
      bool are_new = scope_ == FoldScope::kUncommitted;
      FragmentWriter writer(files_, are_new ? snapshot->schema->Plain() : snapshot->schema->All());
      for (auto fragment = first; fragment != fragments.end(); ++fragment) {
        writer.AddLiveRows(**fragment);
        draft_.Remove((*fragment)->id(), (*fragment)->Live());
      }
      are_new ? draft_.Insert(writer.Finish()) : draft_.Place(writer.Finish());
      return true;
    }
    return false;
  }

  Draft& draft_;
  const TableFiles& files_;
  FoldScope scope_;
};

}  // namespace

std::vector<FieldId> LiveFields(const Overlay& overlay, const Schema& schema) {
  std::vector<FieldId> fields;
  for (const StoredColumn& column : overlay.file->columns) {
    if (schema.Find(column.field) != nullptr) fields.push_back(column.field);
  }
  return fields;
}

std::vector<std::vector<Overlay>> FullTiers(const Fragment& fragment, const Schema& schema,
                                            const std::function<bool(const Overlay&)>& may_merge) {
  bool is_crowded = fragment.overlays.size() > kCrowdedOverlays;
  std::map<std::pair<int, std::vector<FieldId>>, std::vector<Overlay>> tiers;
  for (const Overlay& overlay : fragment.overlays) {
    if (overlay.file->decoded_bytes > kFoldableBytes || !may_merge(overlay)) continue;
    int tier = TierOf(overlay.positions.size());
    bool mixes = is_crowded && overlay.file->path.empty();
    tiers[{tier, mixes ? std::vector<FieldId>() : LiveFields(overlay, schema)}].push_back(overlay);
  }
  std::vector<std::vector<Overlay>> full;
  for (auto& [key, overlays] : tiers) {
    if (overlays.size() >= kFanIn) full.push_back(std::move(overlays));
  }
  return full;
}

void Fold(Draft& draft, const TableFiles& files, FoldScope scope) {
  Folder(draft, files, scope).Run();
}

}  // namespace upwell
