#pragma once

#include "jobs/runner.h"
#include "sql/session.h"

namespace upwell::sql {

// A job that the session's user asks for.
JobRecord ManualJob(Session& session, const JobTarget& target, JobRequest request);
// Runs it on this thread, and throws unless it succeeds.
JobOutcome RunNow(Session& session, const JobRecord& job);
// Both of those, as the body of a statement. Without `wait`, the job runs in the background.
CursorPtr RunJob(Session& session, const JobTarget& target, const JobRequest& request,
                 bool wait = true);

}  // namespace upwell::sql
