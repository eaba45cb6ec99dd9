#pragma once

// Upwell's own statements, which DuckDB does not parse. Each function reads the rest of its
// statement from `tokens` and runs it.

#include "sql/parse/tokens.h"
#include "sql/session.h"

namespace upwell::sql {

// Null, with nothing done, if the statement is DuckDB's.
CursorPtr RunOwnStatement(Session& session, Tokens& tokens);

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

// jobs.cc
CursorPtr RefreshColumn(Session& session, Tokens& tokens);
CursorPtr ExplainColumnRefresh(Session& session, Tokens& tokens);
CursorPtr ExplainViewRefresh(Session& session, Tokens& tokens);
CursorPtr RefreshMaterializedView(Session& session, Tokens& tokens);
CursorPtr OptimizeTable(Session& session, Tokens& tokens);
CursorPtr VacuumTables(Session& session, Tokens& tokens);
CursorPtr RunDueJobs(Session& session, Tokens& tokens);
CursorPtr CancelJob(Session& session, Tokens& tokens);
CursorPtr ShowJobs(Session& session, Tokens& tokens);

}  // namespace upwell::sql
