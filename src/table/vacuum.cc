#include "table/vacuum.h"

#include <set>

#include "base/text.h"
#include "catalog/row_errors.h"
#include "storage/file_writer.h"
#include "table/delta.h"

namespace upwell {
namespace {

constexpr const char* kHeldByReader = "an open reader or transaction";

bool IsTagged(const Object& table, TableVersion version) {
  return std::ranges::any_of(table.tags, [&](const auto& tag) { return tag.second == version; });
}

// The newest version that may become the oldest.
TableVersion HorizonByAge(SqlConnection& sql, ObjectId table, Instant now, Duration retention,
                          std::optional<TableVersion> needed_from) {
  // With no retention even a commit stamped by a clock that ran ahead is superseded.
  std::optional<TableVersion> first_recent =
      retention == Duration() ? std::nullopt : FirstVersionAfter(sql, table, now - retention);
  std::optional<CommitRecord> newest = FindVersionAt(sql, table, Instant::max());
  TableVersion by_age = first_recent ? TableVersion{Number(*first_recent) - 1}
                        : newest     ? newest->version
                                     : TableVersion{};
  // What a tag kept from an earlier expiry was superseded long before the version that follows it
  // now.
  TableVersion horizon = std::max(by_age, ReadLastExpiry(sql, table).version);
  return std::min(horizon, needed_from.value_or(horizon));
}

class Vacuumer {
 public:
  Vacuumer(Store& store, ObjectId table) : store_(store), table_(table) {}

  VacuumReport Run(Duration retention, std::optional<TableVersion> needed_from) {
    // Listed first: a file that is in no version later on, and whose writer has gone, is waste.
    std::vector<FileSystem::Entry> files = store_.file_system().List(FileWriter::FolderOf(table_));
    store_.catalog().Write([&](SqlConnection& sql) {
      if (ObjectPtr table = store_.Sync().objects->Find(table_)) {
        Expire(sql, *table, HorizonByAge(sql, table_, store_.Now(), retention, needed_from));
        DeleteOldErrors(sql);
      } else {
        ForgetIfDropped(sql, retention);
      }
    });
    RemoveUnused(files);
    return report_;
  }

 private:
  void Expire(SqlConnection& sql, const Object& table, TableVersion horizon) {
    std::optional<Sequence> pin = store_.presence().OldestPin();
    std::vector<CommitRecord> versions = ReadVersions(sql, table_, Sequence{INT64_MAX});
    size_t oldest = 0;
    for (; oldest + 1 < versions.size() && versions[oldest + 1].version <= horizon; ++oldest) {
      if (!pin || versions[oldest + 1].sequence <= *pin) continue;
      report_.held_by.emplace_back(kHeldByReader);
      break;
    }
    std::vector<Sequence> tagged;
    for (size_t i = 0; i < oldest; ++i) {
      if (IsTagged(table, versions[i].version)) tagged.push_back(versions[i].sequence);
    }
    for (const auto& [tag, version] : table.tags) {
      if (version < versions[oldest].version) report_.held_by.push_back(Concat("tag ", tag));
    }
    if (oldest == 0) return;
    auto checkpoint = [&](Sequence sequence) {
      WriteCheckpoint(sql, table_,
                      {sequence, EncodeDelta(nullptr, *store_.Load(table_, sequence))});
    };
    std::ranges::for_each(tagged, checkpoint);
    checkpoint(versions[oldest].sequence);
    ExpireHistory(sql, table_, versions[oldest].sequence, tagged);
    report_.versions_expired = static_cast<int64_t>(oldest - tagged.size());
  }

  void DeleteOldErrors(SqlConnection& sql) {
    std::vector<RowError> errors = ReadRowErrors(sql, table_);
    if (errors.empty()) return;
    SnapshotPtr head = store_.Load(table_, store_.Known().sequence);
    std::map<FieldId, RowIdSet> failed = store_.reader().FailedRows(*head);
    for (const RowError& error : errors) {
      if (!failed[error.field].Contains(error.row)) DeleteRowError(sql, table_, error);
    }
  }

  void ForgetIfDropped(SqlConnection& sql, Duration retention) {
    for (const DroppedTable& dropped : ReadDroppedTables(sql)) {
      bool is_recent = retention > Duration() && dropped.dropped_at > store_.Now() - retention;
      if (dropped.id != table_ || is_recent) continue;
      if (store_.presence().OldestPin().value_or(dropped.sequence) < dropped.sequence) {
        report_.held_by.emplace_back(kHeldByReader);
        return;
      }
      report_.versions_expired = std::ssize(ReadVersions(sql, table_, dropped.sequence));
      ForgetTable(sql, table_);
    }
  }

  void RemoveUnused(const std::vector<FileSystem::Entry>& files) {
    // Read before the history: a writer that is not pinned by now has committed or never will.
    std::optional<Sequence> pin = store_.presence().OldestPin();
    std::set<std::string> used;
    Sequence last_expiry{};
    store_.catalog().Read([&](SqlConnection& sql) {
      last_expiry = ReadLastExpiry(sql, table_).sequence;
      ReadAllDeltas(sql, table_, [&](const std::string& delta) {
        for (const DataFilePtr& file : FilesIn(delta)) used.insert(file->path);
      });
    });
    // A reader of an old version can pin it just as it expires.
    if (pin && *pin < last_expiry) {
      if (std::ranges::count(report_.held_by, kHeldByReader) == 0) {
        report_.held_by.emplace_back(kHeldByReader);
      }
      return;
    }
    for (const FileSystem::Entry& file : files) {
      std::optional<Sequence> begun_at = FileWriter::PinnedSequenceOf(file.path);
      if (!begun_at || used.contains(file.path) || (pin && *pin <= *begun_at)) continue;
      store_.file_system().Remove(file.path);
      ++report_.files_removed;
      report_.bytes_removed += static_cast<int64_t>(file.bytes);
    }
  }

  Store& store_;
  ObjectId table_;
  VacuumReport report_;
};

}  // namespace

VacuumReport Vacuum(Store& store, ObjectId table, Duration retention,
                    std::optional<TableVersion> needed_from) {
  return Vacuumer(store, table).Run(retention, needed_from);
}

std::vector<ObjectId> FindNamelessTables(Store& store) {
  std::set<ObjectId> tables;
  for (const FileSystem::Entry& file : store.file_system().List("")) {
    ObjectId table{std::strtoll(file.path.c_str(), nullptr, 16)};
    if (file.path.starts_with(FileWriter::FolderOf(table) + "/")) tables.insert(table);
  }
  for (const DroppedTable& table : store.catalog().Use(ReadDroppedTables)) tables.insert(table.id);
  DatabaseState state = store.Sync();
  std::erase_if(tables, [&](ObjectId table) { return state.objects->Find(table) != nullptr; });
  return {tables.begin(), tables.end()};
}

bool HasExpirableVersions(Store& store, const Object& table, Duration retention,
                          std::optional<TableVersion> needed_from) {
  return store.catalog().Read([&](SqlConnection& sql) {
    TableVersion horizon = HorizonByAge(sql, table.id, store.Now(), retention, needed_from);
    std::optional<CommitRecord> oldest_kept = FindVersion(sql, table.id, horizon);
    return oldest_kept && std::ranges::any_of(ReadVersions(sql, table.id, oldest_kept->parent),
                                              [&](const CommitRecord& commit) {
                                                return !IsTagged(table, commit.version);
                                              });
  });
}

}  // namespace upwell
