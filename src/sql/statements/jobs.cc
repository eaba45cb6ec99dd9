// Running, listing and canceling jobs.

#include "sql/authority/jobs.h"

#include "jobs/on_demand.h"
#include "sql/engine.h"
#include "sql/errors.h"
#include "sql/parse/names.h"
#include "sql/scan/system_views.h"
#include "sql/statements/manual_jobs.h"
#include "sql/statements/statements.h"

namespace upwell::sql {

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

CursorPtr RunJob(Session& session, const JobTarget& target, const JobRequest& request, bool wait) {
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
