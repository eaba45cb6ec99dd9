#include "sql/authority/jobs.h"

#include "derived/outputs.h"
#include "derived/view_rights.h"
#include "jobs/on_demand.h"
#include "sql/derive/computation.h"
#include "sql/engine.h"
#include "sql/errors.h"
#include "sql/incremental/view_refresh.h"
#include "sql/parse/names.h"
#include "sql/statements/statements.h"
#include "table/address_set.h"

namespace upwell::sql {
namespace {

using Type = OptionSpec::Type;

constexpr auto kText = dd::LogicalTypeId::VARCHAR;
constexpr auto kCount = dd::LogicalTypeId::BIGINT;

constexpr std::array kColumnRefreshOptions = {OptionSpec{"force", Type::kBoolean, "false"},
                                              OptionSpec{"retry_failed", Type::kBoolean, "false"},
                                              OptionSpec{"wait", Type::kBoolean, "true"}};
constexpr std::array kViewRefreshOptions = {OptionSpec{"full", Type::kBoolean, "false"},
                                            OptionSpec{"cascade", Type::kBoolean, "false"},
                                            OptionSpec{"wait", Type::kBoolean, "true"}};

OptionMap ReadLastOptions(Tokens& tokens, OptionSpecs specs) {
  OptionMap options;
  for (const auto& [name, value] : tokens.WithOptions()) SetOption(specs, options, name, value);
  tokens.ExpectEnd();
  return options;
}

JobOutcome RunNow(Session& session, const JobRecord& job) {
  JobOutcome outcome =
      session.engine().runner().Run(job, session.monitor(), session.job_listener());
  if (outcome.job.state != job_state::kSucceeded) {
    Transaction transaction(session.engine().store());
    RequireSuccess(WithoutHiddenText(transaction, session.client().access(), outcome.job));
  }
  return outcome;
}

JobRecord ManualJob(Session& session, const JobTarget& target, JobRequest request) {
  request.author = session.client().access().name();
  return NewJob(session.transaction(), target, started_by::kManual, request);
}

CursorPtr RunJob(Session& session, const JobTarget& target, const JobRequest& request,
                 bool wait = true) {
  JobRecord job = ManualJob(session, target, request);
  session.ReleaseSnapshot();
  Runner& runner = session.engine().runner();
  if (wait) {
    job = RunNow(session, job).job;
  } else {
    runner.registry().Submit(job);
    runner.Start(job);
  }
  if (job.rows_failed > 0) {
    session.Notice(Concat(job.rows_failed, " rows failed. upwell.errors has their messages."));
  }
  Listing result = JobResult();
  result.Add(job.id, job.mode, job.rows_done, job.rows_failed, job.version);
  return session.Rows(result);
}

RowIdSet SelectRows(Session& session, const Object& table, const std::string& condition,
                    const Parameters& parameters) {
  Client& client = session.client();
  // Parsed alone first, so that the text cannot be more than a condition.
  dd::Parser(client.context()).ParseSingleExpression(condition);
  std::string query =
      Concat("SELECT __upwell_address FROM ", table.name.ToSql(), " WHERE (", condition, "\n)");
  AddressSet addresses(UINT64_MAX, "REFRESH", table.name.ToString());
  client.ForEachChunk(client.Submit(client.Parse(query), parameters), [&](dd::DataChunk& chunk) {
    chunk.Flatten();
    addresses.Add(
        {reinterpret_cast<const Address*>(dd::FlatVector::GetData(chunk.data[0])), chunk.size()});
  });
  Transaction& transaction = session.transaction();
  SnapshotPtr snapshot = transaction.Table(table.id);
  RowIdSet rows;
  for (const auto& [fragment, positions] : addresses.ByFragment()) {
    rows |= transaction.store().reader().IdsOf(*snapshot->fragments[fragment], positions);
  }
  return rows;
}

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
  static constexpr OptionSpec kRetain{"RETAIN", Type::kSeconds, ""};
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

struct ColumnRequest {
  JobTarget target;
  CellChoice cells;
  bool wait;
};

ColumnRequest ReadColumnRequest(Session& session, Tokens& tokens, Role role) {
  std::string column = tokens.Identifier();
  tokens.Expect({"ON"});
  ObjectPtr table = RequireRows(session.client(), tokens.Name(), role);
  std::string condition = tokens.Accept({"WHERE"}) ? tokens.TextUntil({"WITH", "("}) : "";
  OptionMap given = ReadLastOptions(tokens, kColumnRefreshOptions);
  OptionReader options(kColumnRefreshOptions, given);

  FieldId field = RequireComputed(*session.transaction().Table(table->id)->schema, column).id;
  CellChoice cells{{}, options.Flag("force"), options.Flag("retry_failed")};
  if (!condition.empty()) cells.rows = SelectRows(session, *table, condition, tokens.parameters());
  return {{JobKind::kColumnRefresh, table->id, field}, cells, options.Flag("wait")};
}

}  // namespace

CursorPtr RefreshColumn(Session& session, Tokens& tokens) {
  session.RequireNoTransaction("REFRESH");
  ColumnRequest request = ReadColumnRequest(session, tokens, Role::kWriter);
  return RunJob(session, request.target, {.cells = request.cells}, request.wait);
}

CursorPtr ExplainColumnRefresh(Session& session, Tokens& tokens) {
  ColumnRequest request = ReadColumnRequest(session, tokens, Role::kReader);
  Transaction& transaction = session.transaction();
  SnapshotPtr table = transaction.Table(request.target.table);
  Listing result{{{"column_name", kText}, {"rows_to_compute", kCount}, {"rows_in_table", kCount}}};
  for (const Output& output : WithInputs(transaction, {request.target})) {
    bool is_target = output.target == request.target;
    CellChoice cells = request.cells;
    cells.force &= is_target;
    uint64_t rows = 0;
    for (const FragmentPtr& fragment : table->fragments) {
      rows +=
          ChosenCells(transaction.store().reader(), *fragment, output.target.field, cells).size();
    }
    if (is_target || rows > 0) result.Add(output.column_name, rows, table->RowCount());
  }
  return session.Rows(result);
}

CursorPtr RefreshMaterializedView(Session& session, Tokens& tokens) {
  session.RequireNoTransaction("REFRESH");
  ObjectPtr view = RequireMaterializedView(session.client(), tokens.Name(), Role::kWriter);
  OptionMap given = ReadLastOptions(tokens, kViewRefreshOptions);
  OptionReader options(kViewRefreshOptions, given);
  JobRequest request{.full = options.Flag("full"), .cascade = options.Flag("cascade")};
  if (request.cascade) {
    AuthorizeCascade(session.transaction(), session.client().access(), *view);
  } else {
    GiveNoticeOfMissingInputs(session, session.transaction(), view->id);
  }
  return RunJob(session, {JobKind::kViewRefresh, view->id}, request, options.Flag("wait"));
}

CursorPtr ExplainViewRefresh(Session& session, Tokens& tokens) {
  ObjectPtr view = RequireMaterializedView(session.client(), tokens.Name(), Role::kReader);
  const Access& access = session.client().access();
  if (!CanReadSources(session.transaction(), access, ViewDefinition::Of(*view))) {
    throw PermissionDeniedError(Concat("No permission: to explain its refresh, ", access.name(),
                                       " needs READER on all that ", view->name.ToString(),
                                       " reads."));
  }
  OptionMap given = ReadLastOptions(tokens, kViewRefreshOptions);
  OptionReader options(kViewRefreshOptions, given);
  Listing result{{{"step", kText}, {"detail", kText}}};
  std::vector<Output> inputs =
      WithInputs(session.transaction(), {{JobKind::kViewRefresh, view->id}});
  std::erase_if(inputs, [&](const Output& input) {
    return input.target.table == view->id || !input.is_behind;
  });
  for (const auto& [step, detail] :
       ExplainRefresh(session.client(), *view, options.Flag("full") ? kFullWasAskedFor : "")) {
    if (step != "now" || inputs.empty() || !options.Flag("cascade")) result.Add(step, detail);
  }
  for (const Output& input : inputs) {
    result.Add(
        std::string("input"),
        input.Name() + (options.Flag("cascade") ? " is refreshed first, which adds to the change"
                                                : " is behind, and is read as it is"));
  }
  return session.Rows(result);
}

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
  tokens.Accept({"TABLE"});
  std::vector<ObjectId> tables;
  if (tokens.AtEnd() || tokens.Peek({"RETAIN"})) {
    session.client().access().RequireAdmin("run VACUUM without a table");
    for (const ObjectPtr& table : transaction.objects().WithRows()) tables.push_back(table->id);
    std::ranges::copy(FindNamelessTables(store), std::back_inserter(tables));
  } else {
    tables.push_back(RequireRows(session.client(), tokens.Name())->id);
  }
  JobRequest request;
  if (tokens.Accept({"RETAIN"})) request.retain_micros = ReadRetention(tokens);
  tokens.ExpectEnd();
  std::vector<JobRecord> jobs;
  jobs.reserve(tables.size());
  for (ObjectId table : tables) {
    jobs.push_back(ManualJob(session, {JobKind::kVacuum, table}, request));
  }
  session.ReleaseSnapshot();
  store.presence().AwaitReleases();

  Listing result = VacuumResult();
  for (const JobRecord& job : jobs) {
    VacuumReport report = RunNow(session, job).vacuum;
    result.Add(job.table_name, report.versions_expired, report.files_removed, report.bytes_removed,
               Join(report.held_by, "; "));
    if (request.retain_micros == 0 && !report.held_by.empty()) {
      session.Notice(Concat("Old values of ", job.table_name,
                            " are still held by: ", Join(report.held_by, "; "), "."));
    }
  }
  if (request.retain_micros == 0 &&
      !store.catalog().Use([](auto& sql) { return sql.EraseFreeSpace(); })) {
    session.Notice("Old values are still held by a reader of the catalog's log. Run VACUUM again.");
  }
  return session.Rows(result);
}

CursorPtr RunDueJobs(Session& session, Tokens& tokens) {
  session.client().access().RequireAdmin("call run_due()");
  session.RequireNoTransaction("CALL run_due()");
  tokens.Expect({"(", ")"});
  tokens.ExpectEnd();
  session.ReleaseSnapshot();
  Engine& engine = session.engine();
  engine.store().catalog().RequireWritable();
  Listing result = DueJobsResult();
  for (const JobRecord& job :
       RunDue(engine.store(), engine.runner(), session.monitor(), session.job_listener())) {
    result.Add(job.id, job.kind, job.table_name, job.column_name, job.state, job.rows_done,
               job.rows_failed, job.error);
  }
  return session.Rows(result);
}

JobRecord RequireJob(Session& session, JobId id, Role role) {
  JobRecord job = session.engine().runner().registry().Get(id);
  const Access& access = session.client().access();
  ObjectPtr table = session.transaction().objects().Find(job.target.table);
  if (!table || !access.CanSee(*table)) access.RequireAdmin(Concat("see job ", Number(id)));
  if (table) access.Require(role, *table);
  return WithoutHiddenText(session.transaction(), access, std::move(job));
}

Listing JobResult() {
  return {{{"job_id", kCount},
           {"mode", kText},
           {"rows_done", kCount},
           {"rows_failed", kCount},
           {"version", kCount}}};
}

Listing VacuumResult() {
  return {{{"table_name", kText},
           {"versions_expired", kCount},
           {"files_removed", kCount},
           {"bytes_removed", kCount},
           {"still_held_by", kText}}};
}

Listing DueJobsResult() {
  return {{{"job_id", kCount},
           {"kind", kText},
           {"table_name", kText},
           {"column_name", kText},
           {"state", kText},
           {"rows_done", kCount},
           {"rows_failed", kCount},
           {"error", kText}}};
}

CursorPtr CancelJob(Session& session, Tokens& tokens) {
  tokens.Expect({"JOB"});
  JobId job{tokens.Integer()};
  tokens.ExpectEnd();
  RequireJob(session, job, Role::kWriter);
  session.engine().runner().registry().Cancel(job);
  return session.NoRows();
}

CursorPtr ShowJobs(Session& session, Tokens& tokens) {
  Parameters table = {Value()};
  if (tokens.Accept({"FOR", "TABLE"}))
    table = {RequireRows(session.client(), tokens.Name(), Role::kReader)->name.ToString()};
  tokens.ExpectEnd();
  return session.Run("FROM upwell.jobs WHERE $1 IS NULL OR table_name = $1 ORDER BY job_id", table);
}

}  // namespace upwell::sql
