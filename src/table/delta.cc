#include "table/delta.h"

namespace upwell {
namespace {

// Its bitmaps hold the positions to flip.
struct FragmentEdit {
  FileId fragment{};
  Bitmap deleted;
  std::map<FieldId, CellStates> cells;
  std::vector<FileId> overlays_removed;
  std::vector<Overlay> overlays_added;

  static auto Members(auto& self) {
    return std::tie(self.fragment, self.deleted, self.cells, self.overlays_removed,
                    self.overlays_added);
  }
};

struct Delta {
  SnapshotHeader header;
  bool stands_alone = false;
  std::optional<SchemaPtr> schema;
  std::map<FieldId, TableVersion> field_versions;
  std::vector<FragmentEdit> edits;
  std::vector<FileId> removed;
  std::map<uint64_t, FragmentPtr> added;  // By index in the new snapshot.

  static auto Members(auto& self) {
    return std::tie(self.header, self.stands_alone, self.schema, self.field_versions, self.edits,
                    self.removed, self.added);
  }
};

void Flip(std::map<FieldId, CellStates>& cells, const std::map<FieldId, CellStates>& flips) {
  for (const auto& [field, flip] : flips) {
    CellStates& states = cells[field];
    states = {states.fresh ^ flip.fresh, states.failed ^ flip.failed};
    if (states.empty()) cells.erase(field);
  }
}

FragmentEdit Compare(const Fragment& before, const Fragment& after) {
  FragmentEdit edit{after.id(), before.deleted ^ after.deleted, before.cells};
  Flip(edit.cells, after.cells);
  auto next = after.overlays.begin();
  for (const Overlay& overlay : before.overlays) {
    if (next != after.overlays.end() && next->file->id == overlay.file->id) {
      ++next;
    } else {
      edit.overlays_removed.push_back(overlay.file->id);
    }
  }
  edit.overlays_added.assign(next, after.overlays.end());
  return edit;
}

FragmentPtr Apply(const FragmentEdit& edit, Fragment fragment) {
  fragment.deleted = fragment.deleted ^ edit.deleted;
  Flip(fragment.cells, edit.cells);
  std::erase_if(fragment.overlays, [&](const Overlay& overlay) {
    return std::ranges::count(edit.overlays_removed, overlay.file->id) > 0;
  });
  std::ranges::copy(edit.overlays_added, std::back_inserter(fragment.overlays));
  return std::make_shared<const Fragment>(std::move(fragment));
}

}  // namespace

std::string EncodeDelta(const Snapshot* before, const Snapshot& after) {
  Delta delta{.header = after, .stands_alone = before == nullptr};
  if (before == nullptr || before->schema != after.schema) delta.schema = after.schema;
  for (const auto& [field, version] : after.field_versions) {
    if (before == nullptr || version > before->version) delta.field_versions[field] = version;
  }

  // Fragments that stay keep their order, so one walk over both lists finds them.
  const std::vector<FragmentPtr> none;
  const std::vector<FragmentPtr>& old = before == nullptr ? none : before->fragments;
  auto next = old.begin();
  auto remove_until = [&](auto end) {
    for (; next != end; ++next) delta.removed.push_back((*next)->id());
  };
  for (size_t index = 0; index < after.fragments.size(); ++index) {
    const FragmentPtr& fragment = after.fragments[index];
    auto match = std::ranges::find(next, old.end(), fragment->id(), &Fragment::id);
    if (match == old.end()) {
      delta.added[index] = fragment;
      continue;
    }
    remove_until(match);
    if (*match != fragment) delta.edits.push_back(Compare(**match, *fragment));
    ++next;
  }
  remove_until(old.end());
  return ToBytes(delta);
}

std::vector<DataFilePtr> FilesIn(std::string_view delta_bytes) {
  auto delta = FromBytes<Delta>(delta_bytes);
  Snapshot added{.schema = delta.schema.value_or(std::make_shared<const Schema>())};
  for (const auto& [index, fragment] : delta.added) added.fragments.push_back(fragment);
  std::vector<DataFilePtr> files = added.Files();
  for (const FragmentEdit& edit : delta.edits) {
    for (const Overlay& overlay : edit.overlays_added) files.push_back(overlay.file);
  }
  return files;
}

void ApplyDelta(std::string_view delta_bytes, Snapshot& snapshot) {
  auto delta = FromBytes<Delta>(delta_bytes);
  static_cast<SnapshotHeader&>(snapshot) = std::move(delta.header);
  if (delta.schema) snapshot.schema = *delta.schema;
  if (!snapshot.schema) Decoder::Fail();
  for (const auto& [field, version] : delta.field_versions)
    snapshot.field_versions[field] = version;

  std::vector<FragmentPtr>& fragments = snapshot.fragments;
  if (delta.stands_alone) fragments.clear();
  std::ranges::sort(delta.removed);
  std::erase_if(fragments, [&](const FragmentPtr& fragment) {
    return std::ranges::binary_search(delta.removed, fragment->id());
  });
  auto next = fragments.begin();
  for (const FragmentEdit& edit : delta.edits) {
    next = std::ranges::find(next, fragments.end(), edit.fragment, &Fragment::id);
    if (next == fragments.end()) Decoder::Fail();
    *next = Apply(edit, **next);
  }
  for (const auto& [index, fragment] : delta.added) {
    if (index > fragments.size()) Decoder::Fail();
    fragments.insert(fragments.begin() + static_cast<ptrdiff_t>(index), fragment);
  }
}

}  // namespace upwell
