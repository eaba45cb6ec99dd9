#include "derived/remote/units.h"

#include <algorithm>

#include "base/text.h"
#include "derived/cell_computer.h"
#include "derived/function_definition.h"
#include "upwell/sqlstate.h"

namespace upwell {
namespace {

constexpr std::string_view kRelease = UPWELL_VERSION;

}  // namespace

std::string StorageOf(const Store& store) { return store.storage().ToString(); }

Assignment Assignment::For(const Store& store, const Snapshot& table, const Field& field) {
  auto schema = std::make_shared<Schema>();
  for (const Field* involved : InvolvedFields(*table.schema, field)) {
    schema->fields.push_back(involved == &field ? field : ForReading(*involved));
  }
  return {StorageOf(store), table.table, std::move(schema), field.id};
}

FragmentPtr Excerpt(const Fragment& fragment, const Bitmap& positions, const Fields& fields) {
  auto excerpt = std::make_shared<Fragment>(Fragment{fragment.base, fragment.first_row_id});
  for (const Overlay& overlay : fragment.overlays) {
    auto is_held = [&](const Field* field) { return overlay.file->Find(field->id) != nullptr; };
    if (std::ranges::any_of(fields, is_held) && overlay.positions.Intersects(positions)) {
      excerpt->overlays.push_back(overlay);
    }
  }
  for (const Field* field : fields) {
    CellStates states = fragment.States(field->id);
    if (states.empty()) continue;
    excerpt->cells[field->id] = {states.fresh & positions, states.failed & positions};
  }
  return excerpt;
}

Field ForReading(Field field) {
  if (field.computation) field.computation->pinned.clear();
  return field;
}

std::string WithRelease(const std::string& bytes) { return std::string(kRelease) + '\n' + bytes; }

std::string_view WithoutRelease(std::string_view bytes) {
  std::string_view theirs = bytes.substr(0, bytes.find('\n'));
  if (theirs != kRelease || theirs.size() == bytes.size()) {
    throw JobFailedError(Concat("Upwell ", kRelease, " cannot work with Upwell ",
                                theirs.substr(0, 20), ". Install the same release on every node."),
                         sqlstate::kCouldNotLoad);
  }
  return bytes.substr(theirs.size() + 1);
}

}  // namespace upwell
