#include "jobs/tasks.h"

#include "base/text.h"
#include "derived/view_definition.h"
#include "derived/view_rights.h"
#include "table/compaction.h"

namespace upwell {
namespace {

// A few bad rows never fail a job, however small the table.
constexpr int64_t kToleratedFailures = 10;

ObjectPtr RequireTable(Transaction& transaction, const JobRecord& job) {
  ObjectPtr table = transaction.objects().Find(job.target.table);
  if (!table) throw ConflictError(Concat(job.table_name, " was dropped."));
  return table;
}

// Commits the work and the job's record together. The job ends unless its state is `kInProgress`.
void CommitWithJob(const TaskContext& context, Transaction& transaction, JobRecord& job,
                   std::string_view state) {
  context.monitor.Check();
  JobRecord saved = job;
  saved.state = state;
  if (transaction.objects().Find(job.target.table)) {
    // Its own early commits may be newer than this transaction's snapshot.
    saved.version = std::max<std::optional<int64_t>>(
        job.version, Number(transaction.Table(job.target.table)->version));
  }
  transaction.DoAtCommit([&](SqlConnection& sql, const std::vector<SnapshotPtr>& tables) {
    for (const SnapshotPtr& table : tables) {
      if (table->table == job.target.table) saved.version = Number(table->version);
    }
    if (state != job_state::kInProgress) saved.finished_at = context.store.Now();
    context.registry.Save(sql, saved);
  });
  transaction.SetAuthor(context.author);
  transaction.Commit();
  job = std::move(saved);
}

// The oldest version of each table that a view which refreshes itself has yet to catch up from.
std::map<ObjectId, std::optional<TableVersion>> VersionsNeededByViews(Transaction& transaction) {
  std::map<ObjectId, std::optional<TableVersion>> needed;
  for (const ObjectPtr& view : transaction.objects().OfKind(ObjectKind::kMaterializedView)) {
    if (!OptionReader::ForView(*view).Flag("auto_refresh_enabled")) continue;
    if (!IsBehind(transaction, *view, ViewDefinition::Of(*view))) continue;
    SnapshotPtr rows = transaction.Table(view->id);
    for (const auto& [source, version] : rows->sources.versions) {
      needed[source] = std::min(needed[source].value_or(version), version);
    }
  }
  return needed;
}

Duration DefaultRetention(const OptionReader& settings) {
  return settings.Seconds("history.retain_seconds").value();
}

int64_t CompactParts(Transaction& transaction, ObjectId table, CompactionGoal goal,
                     Monitor& monitor) {
  int64_t rows = 0;
  for (ObjectId part : transaction.objects().PartsOf(table)) {
    rows += Compact(transaction, part, PlanCompaction(*transaction.Table(part), goal), monitor);
  }
  return rows;
}

// Rewrites the fragments that hold values which no query can see any more.
void RewriteForErasure(const TaskContext& context, JobRecord& job) {
  Transaction transaction(context.store);
  job.rows_done =
      CompactParts(transaction, job.target.table, CompactionGoal::kErase, context.monitor);
  if (transaction.HasWrites()) CommitWithJob(context, transaction, job, job_state::kInProgress);
}

}  // namespace

void RefreshColumn(const TaskContext& context, JobRecord& job, const JobRequest& request) {
  const JobTarget& target = job.target;
  ColumnRefresh refresh(context.evaluator, context.ray, target.table, target.field, job.job_id(),
                        request.cells);
  int64_t done_before = job.rows_done;
  int64_t failed_before = job.rows_failed;
  while (!job.finished_at) {
    Transaction transaction(context.store);
    ObjectPtr table = RequireTable(transaction, job);
    auto row_count = static_cast<int64_t>(transaction.Table(target.table)->RowCount());
    auto note_progress = [&] {
      job.rows_total = done_before + failed_before + refresh.rows_total();
      job.rows_done = done_before + refresh.rows_done();
      job.rows_failed = failed_before + refresh.rows_failed();
      job.mode = job.rows_total == 0          ? "no_op"
                 : job.rows_total < row_count ? "incremental"
                                              : "full";
    };
    bool has_more = refresh.Advance(transaction, context.monitor, [&](Transaction& early) {
      note_progress();
      CommitWithJob(context, early, job, job_state::kInProgress);
    });
    note_progress();

    double allowed = OptionReader::ForColumn(*table, target.field).Number("max_failed_fraction");
    std::string_view state = has_more ? job_state::kInProgress : job_state::kSucceeded;
    if (refresh.has_given_up() && job.rows_done + job.rows_failed < job.rows_total) {
      state = job_state::kFailed;
      job.error = Concat(
          "It stopped early, since ", job.rows_failed, " of the first ",
          job.rows_done + job.rows_failed,
          " rows failed. The rest stay pending. upwell.errors lists the failures; the first was: ",
          refresh.first_error());
    } else if (!has_more && job.rows_failed > kToleratedFailures &&
               static_cast<double>(job.rows_failed) >
                   allowed * static_cast<double>(job.rows_total)) {
      state = job_state::kFailed;
      job.error = Concat(job.rows_failed, " of ", job.rows_total,
                         " rows failed, which is more than max_failed_fraction allows. The others "
                         "were published. upwell.errors lists them; the first was: ",
                         refresh.first_error());
    }
    CommitWithJob(context, transaction, job, state);
  }
}

void RefreshView(const TaskContext& context, JobRecord& job, const JobRequest& request) {
  Transaction transaction(context.store);
  ObjectPtr view = RequireTable(transaction, job);
  auto definition = ViewDefinition::Of(*view);
  // Binding the query checks this too, but a view that has nothing to do is not bound.
  RequireReadableSources(transaction, OwnerOf(transaction, *view), definition);
  job.mode = "no_op";
  if (request.full || !definition.volatility.empty() || IsBehind(transaction, *view, definition)) {
    ViewOutcome outcome =
        context.evaluator.RefreshView(transaction, *view, request.full, context.monitor);
    job.mode = outcome.mode;
    job.reason = outcome.reason;
    job.rows_done = job.rows_total = outcome.rows;
  }
  CommitWithJob(context, transaction, job, job_state::kSucceeded);
}

void OptimizeTable(const TaskContext& context, JobRecord& job, const JobRequest& request) {
  Transaction transaction(context.store);
  ObjectPtr table = RequireTable(transaction, job);
  if (request.order_by.empty()) {
    bool is_auto = job.started_by == started_by::kAuto;
    job.rows_done = CompactParts(transaction, table->id,
                                 is_auto ? CompactionGoal::kWorthwhile : CompactionGoal::kTidy,
                                 context.monitor);
  } else {
    job.rows_done =
        context.evaluator.Cluster(transaction, *table, request.order_by, context.monitor);
  }
  job.rows_total = job.rows_done;
  auto row_count = static_cast<int64_t>(transaction.Table(table->id)->RowCount());
  job.mode = job.rows_done == 0 ? "no_op" : job.rows_done < row_count ? "incremental" : "full";
  CommitWithJob(context, transaction, job, job_state::kSucceeded);
}

VacuumReport VacuumTable(const TaskContext& context, JobRecord& job, const JobRequest& request) {
  ObjectId table = job.target.table;
  bool erases = request.retain_micros == 0;
  if (erases) RewriteForErasure(context, job);

  Duration retention{};
  std::optional<TableVersion> needed_from;
  std::vector<ObjectId> parts;
  {
    Transaction transaction(context.store);
    retention = request.retain_micros ? Duration(*request.retain_micros)
                                      : DefaultRetention(transaction.settings());
    parts = transaction.objects().PartsOf(table);
    if (!erases) needed_from = VersionsNeededByViews(transaction)[table];
  }
  VacuumReport report = Vacuum(context.store, table, retention, needed_from);
  // Nothing reads the history of a view's state.
  for (size_t i = 1; i < parts.size(); ++i) {
    VacuumReport of_state = Vacuum(context.store, parts[i], Duration());
    report.files_removed += of_state.files_removed;
    report.bytes_removed += of_state.bytes_removed;
    if (report.held_by.empty()) report.held_by = of_state.held_by;
  }

  job.reason = Concat("expired ", report.versions_expired, " versions and removed ",
                      report.files_removed, " files");
  Transaction transaction(context.store);
  if (erases) {
    transaction.DoAtCommit(
        [&](SqlConnection& sql, auto& /*tables*/) { EraseJobErrors(sql, table); });
  }
  CommitWithJob(context, transaction, job, job_state::kSucceeded);
  return report;
}

std::vector<JobTarget> FindMaintenance(Transaction& transaction) {
  std::vector<JobTarget> targets;
  if (!transaction.settings().Flag("maintenance.enabled")) return targets;
  Store& store = transaction.store();
  Duration retention = DefaultRetention(transaction.settings());
  auto needed = VersionsNeededByViews(transaction);
  for (const ObjectPtr& table : transaction.objects().WithRows()) {
    std::vector<ObjectId> parts = transaction.objects().PartsOf(table->id);
    if (std::ranges::any_of(parts, [&](ObjectId part) {
          return !PlanCompaction(*transaction.Table(part), CompactionGoal::kWorthwhile).empty();
        })) {
      targets.push_back({JobKind::kOptimize, table->id});
    }
    if (std::ranges::any_of(parts, [&](ObjectId part) {
          return HasExpirableVersions(store, *transaction.objects().Find(part), retention,
                                      needed[part]);
        })) {
      targets.push_back({JobKind::kVacuum, table->id});
    }
  }
  for (const DroppedTable& table : store.catalog().Use(ReadDroppedTables)) {
    if (table.dropped_at <= store.Now() - retention)
      targets.push_back({JobKind::kVacuum, table.id});
  }
  return targets;
}

}  // namespace upwell
