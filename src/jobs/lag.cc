#include "jobs/lag.h"

#include "catalog/commit_log.h"
#include "derived/view_definition.h"

namespace upwell {
namespace {

using ChangeTest = std::function<bool(const Change&)>;

std::optional<Instant> Earlier(std::optional<Instant> a, std::optional<Instant> b) {
  return a && b ? std::min(a, b) : a ? a : b;
}

bool Updates(const Change& change, FieldId field) { return !change.Updated(field).empty(); }

// When the first commit after `seen` that matters was made. Nothing if the history has expired.
std::optional<Instant> FirstChangeAfter(Transaction& transaction, SqlConnection& sql,
                                        const CommitRecord& seen, const ChangeTest& matters) {
  std::optional<TableVersion> first;
  ReadLog(sql, seen.table, LogPart::kChange, {seen.version, seen.sequence}, transaction.sequence(),
          [&](LogPosition position, const std::string& bytes) {
            if (first) return;
            auto change = FromBytes<Change>(bytes);
            if (change.replaced || !change.inserted.empty() || matters(change))
              first = position.version;
          });
  std::optional<CommitRecord> commit = first ? FindVersion(sql, seen.table, *first) : std::nullopt;
  return commit ? std::optional(commit->committed_at) : std::nullopt;
}

std::optional<Instant> ColumnBehindSince(Transaction& transaction, const AgendaItem& item) {
  const JobTarget& target = item.output.target;
  SnapshotPtr table = transaction.Table(target.table);
  const std::vector<NamedField>& inputs = table->schema->Get(target.field).Recipe().inputs;
  auto updates_input = [&](const Change& change) {
    return std::ranges::any_of(inputs, std::bind_front(Updates, std::cref(change)),
                               &NamedField::id);
  };
  return transaction.store().catalog().Read([&](SqlConnection& sql) -> std::optional<Instant> {
    std::optional<JobRecord> job = FindJob(sql, item.history.last_success_job.value_or(JobId()));
    std::optional<CommitRecord> seen;
    if (job && job->started_at) seen = FindVersionAt(sql, target.table, *job->started_at);
    if (seen) {
      if (auto changed = FirstChangeAfter(transaction, sql, *seen, updates_input)) return changed;
    }
    // No write explains the pending cells, so they date from the column's definition.
    std::optional<CommitRecord> defined = FindVersion(sql, target.table, table->schema_version);
    return std::max(defined ? std::optional(defined->committed_at) : std::nullopt,
                    item.history.last_success_at);
  });
}

std::optional<Instant> ViewBehindSince(Transaction& transaction, const AgendaItem& item) {
  ObjectId view = item.output.target.table;
  SnapshotPtr rows = transaction.Table(view);
  std::optional<Instant> since;
  for (const ViewSource& source : ViewDefinition::Of(*transaction.objects().Find(view)).sources) {
    auto version = rows->sources.versions.find(source.table);
    if (version == rows->sources.versions.end()) continue;
    auto matters = [&](const Change& change) {
      return !change.deleted.empty() ||
             std::ranges::any_of(source.read, std::bind_front(Updates, std::cref(change)));
    };
    transaction.store().catalog().Read([&](SqlConnection& sql) {
      if (auto seen = FindVersion(sql, source.table, version->second))
        since = Earlier(since, FirstChangeAfter(transaction, sql, *seen, matters));
    });
  }
  return since ? since : item.history.last_success_at;
}

}  // namespace

std::map<JobTarget, Duration> MeasureLag(Transaction& transaction, const Agenda& agenda) {
  Instant now = transaction.store().Now();
  std::map<JobTarget, Duration> lags;
  for (const AgendaItem& item : agenda.items()) {
    Duration& lag = lags[item.output.target];
    if (item.is_fresh) continue;
    for (const JobTarget& input : item.output.inputs) lag = std::max(lag, lags[input]);
    if (!item.output.is_behind && item.pacing.verdict != Pacing::Verdict::kRun) continue;
    std::optional<Instant> since = item.output.column_name ? ColumnBehindSince(transaction, item)
                                                           : ViewBehindSince(transaction, item);
    lag = std::max(lag, now - since.value_or(now));
  }
  return lags;
}

}  // namespace upwell
