#pragma once

// Upwell's own statements, which DuckDB does not parse. Each function reads the rest of its
// statement from `tokens` and runs it.

#include "sql/parse/tokens.h"
#include "sql/session.h"

namespace upwell::sql {

// Null, with nothing done, if the statement is DuckDB's.
CursorPtr RunOwnStatement(Session& session, Tokens& tokens);
// The columns of a statement that needs no plan to tell them. Nothing for a query or a write.
std::optional<std::vector<Column>> DescribeOwnStatement(Session& session, Tokens& tokens);

// users.cc
CursorPtr CreateUser(Session& session, Tokens& tokens);
CursorPtr AlterUser(Session& session, Tokens& tokens);
CursorPtr DropUser(Session& session, Tokens& tokens);
// GRANT, or else REVOKE.
CursorPtr ChangeGrant(Session& session, Tokens& tokens, bool grants);
CursorPtr ShowGrants(Session& session, Tokens& tokens);

// columns.cc
CursorPtr AddComputedColumns(Session& session, Tokens& tokens, const NameParts& table,
                             const std::vector<std::string>& columns, bool if_absent);
CursorPtr RedefineColumn(Session& session, Tokens& tokens, const NameParts& table,
                         const std::string& column);
CursorPtr SetColumnOptions(Session& session, Tokens& tokens, const NameParts& table,
                           const std::string& column);

// views.cc
CursorPtr CreateMaterializedView(Session& session, Tokens& tokens, bool replace);
CursorPtr AlterMaterializedView(Session& session, Tokens& tokens);
CursorPtr DropMaterializedView(Session& session, Tokens& tokens);
// Says so if the view reads cells that are pending or failed.
void GiveNoticeOfMissingInputs(Session& session, Transaction& transaction, ObjectId view);

// history.cc
CursorPtr CreateTag(Session& session, Tokens& tokens, const NameParts& table);
CursorPtr DropTag(Session& session, Tokens& tokens, const NameParts& table);
CursorPtr RestoreTable(Session& session, Tokens& tokens);

// refresh.cc, maintenance.cc and jobs.cc
// The columns that REFRESH and OPTIMIZE, VACUUM and run_due() give.
Listing JobResult();
Listing VacuumResult();
Listing DueJobsResult();
CursorPtr RefreshColumn(Session& session, Tokens& tokens);
CursorPtr ExplainColumnRefresh(Session& session, Tokens& tokens);
CursorPtr ExplainViewRefresh(Session& session, Tokens& tokens);
CursorPtr RefreshMaterializedView(Session& session, Tokens& tokens);
CursorPtr OptimizeTable(Session& session, Tokens& tokens);
CursorPtr VacuumTables(Session& session, Tokens& tokens);
CursorPtr RunDueJobs(Session& session, Tokens& tokens);
// Throws unless the user has the role on the job's table.
JobRecord RequireJob(Session& session, JobId id, Role role);
CursorPtr CancelJob(Session& session, Tokens& tokens);
CursorPtr ShowJobs(Session& session, Tokens& tokens);

}  // namespace upwell::sql
