#include "table/verify.h"

#include <arrow/array.h>

#include <set>

#include "base/text.h"
#include "storage/arrow_status.h"
#include "table/delta.h"
#include "table/transaction.h"

namespace upwell {
namespace {

void Require(bool holds, const char* fault) {
  if (!holds) throw StorageError(fault);
}

void VerifyFile(FileReader& reader, const DataFile& file) {
  for (const StoredColumn& column : file.columns) {
    reader.Prefetch(file, {&column}, Bitmap::Range(0, file.rows));
    for (uint32_t group = 0; group < file.GroupCount(); ++group) {
      ArrayPtr values = WithoutDictionary(reader.ReadGroup(file, column, group));
      Bounds widened = column.BoundsOf(group);
      widened.Widen(Bounds::Of(*values));
      if (!values->ValidateFull().ok() || ToBytes(widened) != ToBytes(column.BoundsOf(group))) {
        throw StorageError(Concat("The values in ", file.path.empty() ? "the catalog" : file.path,
                                  " are not those that were written."));
      }
    }
  }
}

void VerifySnapshot(const CellReader& reader, const Snapshot& table) {
  RowIdSet rows;
  for (const FragmentPtr& fragment : table.fragments) {
    auto fits = [&](const Bitmap& set) { return set.empty() || set.Max() < fragment->rows(); };
    Require(fits(fragment->deleted), "A deleted position is out of range.");
    for (const Overlay& overlay : fragment->overlays) {
      Require(fits(overlay.positions) && overlay.positions.size() == overlay.file->rows,
              "An overlay does not match its positions.");
    }
    for (const auto& [id, states] : fragment->cells) {
      const Field* field = table.schema->Find(id);
      Require(field != nullptr && field->computation, "A column that is not computed has states.");
      Require(fits(states.Settled()) && !states.fresh.Intersects(states.failed),
              "A computed cell has an impossible state.");
      for (const Field* input : table.schema->Computed()) {
        Require(!field->Reads(input->id) ||
                    (states.fresh - fragment->States(input->id).fresh - fragment->deleted).empty(),
                "A computed cell is fresh while its input is not.");
      }
    }
    RowIdSet ids = reader.IdsOf(*fragment, fragment->Live());
    Require(reader.PositionsOf(*fragment, ids) == fragment->Live(), "A row cannot be found by id.");
    rows |= ids;
  }
  Require(rows.size() == table.RowCount(), "Two rows have the same id.");
  Require(rows.ValuesBetween(table.next_row_id, UINT64_MAX).empty(), "A row id was never issued.");
}

}  // namespace

std::vector<std::string> Verify(Store& store) {
  std::vector<std::string> faults =
      store.catalog().Use([](SqlConnection& sql) { return sql.FindDamage(); });
  // The oldest possible pin, since every retained version is read.
  Presence::Hold pin = store.presence().Pin(Sequence{});
  Transaction transaction(store);
  // A reader of its own, since the shared cache may hold what a file was before its damage.
  FileReader reader(store.file_system());
  reader.SetCacheBytes(int64_t{64} << 20U);
  for (const ObjectPtr& table : transaction.objects().WithRows()) {
    auto attempt = [&](const auto& check) {
      try {
        check();
      } catch (const StorageError& error) {
        faults.push_back(Concat(table->name.ToString(), ": ", error.what()));
      }
    };
    for (ObjectId part : transaction.objects().PartsOf(table->id)) {
      std::map<FileId, DataFilePtr> files;
      attempt([&] {
        store.catalog().Read([&](SqlConnection& sql) {
          ReadAllDeltas(sql, part, [&](const std::string& delta) {
            for (const DataFilePtr& file : FilesIn(delta)) files.emplace(file->id, file);
          });
        });
      });
      for (const auto& entry : files) {
        attempt([&] { VerifyFile(reader, *entry.second); });
      }
      attempt([&] { VerifySnapshot(store.reader(), *transaction.Table(part)); });
    }
  }
  return faults;
}

}  // namespace upwell
