#include "derived/outputs.h"
#include "sql/derive/view_binding.h"
#include "sql/errors.h"
#include "sql/incremental/view_refresh.h"
#include "sql/parse/names.h"
#include "sql/statements/objects.h"
#include "sql/statements/statements.h"

namespace upwell::sql {
namespace {

void SetViewOptions(Session& session, Object& view, const std::vector<Assignment>& assignments) {
  for (const auto& [name, value] : assignments)
    SetOption(ViewOptionSpecs(), view.options, name, value);
  OptionReader options = OptionReader::ForView(view);
  if (!ViewDefinition::Of(view).volatility.empty() && options.Flag("auto_refresh_enabled") &&
      !options.Seconds("auto_refresh_interval_seconds")) {
    session.Notice(Concat(view.name.ToString(),
                          " reads the time, randomness or files, so it will not "
                          "refresh itself without auto_refresh_interval_seconds."));
  }
}

// The first population is on record like any refresh, and starts the view's clock.
void RecordCreation(Transaction& transaction, JobRecord job, const ViewOutcome& outcome) {
  job.state = job_state::kSucceeded;
  job.mode = outcome.mode;
  job.reason = outcome.reason;
  job.rows_done = job.rows_total = outcome.rows;
  job.started_at = job.created_at;
  transaction.DoAtCommit(
      [job, &store = transaction.store()](SqlConnection& sql, const auto& tables) mutable {
        job.finished_at = store.Now();
        for (const SnapshotPtr& table : tables) {
          if (table->table == job.target.table) job.version = Number(table->version);
        }
        InsertJob(sql, job);
      });
}

}  // namespace

CursorPtr CreateMaterializedView(Session& session, Tokens& tokens, bool replace) {
  using enum dd::OnCreateConflict;
  bool if_absent = !replace && tokens.Accept({"IF", "NOT", "EXISTS"});
  Client& client = session.client();
  ObjectName name = ResolveNewName(client, tokens.Name());
  std::vector<Assignment> options = tokens.WithOptions();
  tokens.Expect({"AS"});
  std::string query = tokens.TextUntil();

  Transaction& transaction = session.transaction();
  CreateCollection(client, {name.workspace, name.collection}, /*if_absent=*/true);
  std::optional<Object> object = StartCreating(client, ObjectKind::kMaterializedView, name,
                                               replace     ? REPLACE_ON_CONFLICT
                                               : if_absent ? IGNORE_ON_CONFLICT
                                                           : ERROR_ON_CONFLICT);
  if (!object) return session.NoRows();
  BoundView bound = BindNewView(client, query);
  object->definition = ToBytes(bound.definition);
  SetViewOptions(session, *object, options);
  ObjectPtr view = transaction.Put(*object);
  RequireSoundSources(transaction, *view);

  JobRecord job = NewJob(transaction, {JobKind::kViewRefresh, view->id}, started_by::kCreate);
  Schema schema = NextSchema(*transaction.Table(view->id)->schema, std::move(bound.fields));
  transaction.Edit(view->id, Operation::kCreate)
      .Replace(std::make_shared<const Schema>(std::move(schema)), {});
  RequireMaintainable(client, *view);
  RecordCreation(transaction, job,
                 RefreshView(session.engine(), transaction, *view, Operation::kCreate,
                             "the view was created", session.monitor()));
  RebindViewsUsing(client, *view);
  GiveNoticeOfMissingInputs(session, transaction, view->id);
  return session.NoRows();
}

CursorPtr AlterMaterializedView(Session& session, Tokens& tokens) {
  Object view = *RequireMaterializedView(session.client(), tokens.Name());
  if (tokens.Accept({"RENAME", "TO"})) {
    view.name.name = tokens.Identifier();
  } else {
    tokens.Expect({"SET"});
    SetViewOptions(session, view, tokens.Assignments());
    RequireMaintainable(session.client(), view);
  }
  tokens.ExpectEnd();
  session.transaction().Put(std::move(view));
  return session.NoRows();
}

CursorPtr DropMaterializedView(Session& session, Tokens& tokens) {
  bool if_exists = tokens.Accept({"IF", "EXISTS"});
  NameParts name = tokens.Name();
  tokens.ExpectEnd();
  if (!if_exists || FindRelation(session.client(), name)) {
    DropObject(session.transaction(), RequireMaterializedView(session.client(), name),
               ObjectKind::kMaterializedView);
  }
  return session.NoRows();
}

void GiveNoticeOfMissingInputs(Session& session, Transaction& transaction, ObjectId view) {
  std::optional<Output> output = DescribeOutput(transaction, {JobKind::kViewRefresh, view});
  for (const JobTarget& target : output ? output->inputs : std::vector<JobTarget>()) {
    std::optional<Output> input = DescribeOutput(transaction, target);
    if (!input || input->pending_rows + input->failed_rows == 0 ||
        !session.client().access().CanSee(*transaction.objects().Find(target.table))) {
      continue;
    }
    session.Notice(Concat("The view reads ", input->Name(),
                          ", whose pending or failed cells read as "
                          "NULL. REFRESH COLUMN computes the pending ones."));
  }
}

}  // namespace upwell::sql
