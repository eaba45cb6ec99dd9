// OPTIMIZE and VACUUM.

#include "derived/view_definition.h"
#include "sql/engine.h"
#include "sql/errors.h"
#include "sql/parse/names.h"
#include "sql/scan/system_views.h"
#include "sql/statements/manual_jobs.h"
#include "sql/statements/statements.h"

namespace upwell::sql {
namespace {

std::string ReadOrder(Tokens& tokens, const Schema& schema) {
  std::vector<std::string> keys;
  do {
    std::string key = Quote(schema.Get(tokens.Identifier()).name, '"');
    if (!tokens.Accept({"ASC"}) && tokens.Accept({"DESC"})) key += " DESC";
    if (!tokens.Accept({"NULLS", "LAST"}) && tokens.Accept({"NULLS", "FIRST"}))
      key += " NULLS FIRST";
    keys.push_back(key);
  } while (tokens.Accept({","}));
  return Join(keys);
}

int64_t ReadRetention(Tokens& tokens) {
  static constexpr OptionSpec kRetain{"RETAIN", OptionSpec::Type::kSeconds, ""};
  double amount = ParseNumber(kRetain.Normalize(tokens.Literal().value_or("NULL"))).value_or(0);
  for (auto [unit, seconds] :
       {std::pair{"SECOND", 1}, {"MINUTE", 60}, {"HOUR", 3600}, {"DAY", 86400}}) {
    if (tokens.Accept({unit}) || tokens.Accept({unit + std::string("S")})) {
      return std::llround(std::ceil(std::min(amount * seconds * 1e6, 4e15)));
    }
  }
  if (amount != 0) tokens.Fail("SECONDS, MINUTES, HOURS or DAYS");
  return 0;
}

// The views of a table that erasing it leaves with its old values. Ask before any is vacuumed: one
// that is refreshed meanwhile may keep them in its history.
std::vector<std::string> ViewsLeftHolding(Transaction& transaction, const Access& access,
                                          ObjectId table, bool erases_views) {
  std::vector<std::string> holders;
  for (const ObjectPtr& view : ViewsUsing(transaction.objects(), table)) {
    auto definition = ViewDefinition::Of(*view);
    // A volatile view can read an old version without being behind.
    bool is_stale = !definition.volatility.empty() || IsBehind(transaction, *view, definition);
    if (erases_views && !is_stale) continue;
    std::string name = access.CanSee(*view) ? "materialized view " + view->name.ToString()
                                            : "a materialized view that you may not read";
    holders.push_back(Concat(name, ", until it is ", is_stale ? "refreshed and " : "", "vacuumed"));
  }
  return holders;
}

}  // namespace

CursorPtr OptimizeTable(Session& session, Tokens& tokens) {
  session.RequireNoTransaction("OPTIMIZE");
  tokens.Accept({"TABLE"});
  ObjectPtr table = RequireRows(session.client(), tokens.Name(), Role::kWriter);
  JobRequest request;
  if (tokens.Accept({"ORDER", "BY"})) {
    request.order_by = ReadOrder(tokens, *session.transaction().Table(table->id)->schema);
  }
  tokens.ExpectEnd();
  return RunJob(session, {JobKind::kOptimize, table->id}, request);
}

CursorPtr VacuumTables(Session& session, Tokens& tokens) {
  session.RequireNoTransaction("VACUUM");
  Transaction& transaction = session.transaction();
  Store& store = transaction.store();
  std::vector<ObjectId> tables;
  bool covers_all = !tokens.Accept({"TABLE"}) && (tokens.AtEnd() || tokens.Peek({"RETAIN"}));
  if (covers_all) {
    session.client().access().RequireAdmin("run VACUUM without a table");
    for (const ObjectPtr& table : transaction.objects().WithRows()) tables.push_back(table->id);
    std::ranges::copy(FindNamelessTables(store), std::back_inserter(tables));
  } else {
    tables.push_back(RequireRows(session.client(), tokens.Name())->id);
  }
  JobRequest request;
  if (tokens.Accept({"RETAIN"})) request.retain_micros = ReadRetention(tokens);
  tokens.ExpectEnd();
  bool erases = request.retain_micros == 0;
  std::vector<JobRecord> jobs;
  jobs.reserve(tables.size());
  std::map<ObjectId, std::vector<std::string>> views_holding;
  for (ObjectId table : tables) {
    jobs.push_back(ManualJob(session, {JobKind::kVacuum, table}, request));
    if (erases)
      views_holding[table] =
          ViewsLeftHolding(transaction, session.client().access(), table, covers_all);
  }
  session.ReleaseSnapshot();
  store.presence().AwaitReleases();

  Listing result = VacuumResult();
  for (const JobRecord& job : jobs) {
    VacuumReport report = RunNow(session, job).vacuum;
    std::ranges::copy(views_holding[job.target.table], std::back_inserter(report.held_by));
    result.Add(job.table_name, report.versions_expired, report.files_removed, report.bytes_removed,
               Join(report.held_by, "; "));
    if (erases && !report.held_by.empty()) {
      session.Notice(Concat("Old values of ", job.table_name,
                            " may still be held by: ", Join(report.held_by, "; "), "."));
    }
  }
  if (erases && !store.catalog().Use([](auto& sql) { return sql.EraseFreeSpace(); })) {
    session.Notice("Old values are still held by a reader of the catalog's log. Run VACUUM again.");
  }
  return session.Rows(result);
}

Listing VacuumResult() {
  return {{{"table_name", kText},
           {"versions_expired", kCount},
           {"files_removed", kCount},
           {"bytes_removed", kCount},
           {"still_held_by", kText}}};
}

}  // namespace upwell::sql
