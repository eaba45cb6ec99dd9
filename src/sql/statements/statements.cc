#include "sql/statements/statements.h"

#include "sql/catalog/table_entry.h"
#include "sql/errors.h"
#include "sql/parse/names.h"
#include "sql/plan/rules.h"
#include "sql/statements/objects.h"

namespace upwell::sql {
namespace {

// DuckDB cannot run at all in less.
constexpr double kMinMemoryLimit = 16e6;

CursorPtr CreateWorkspaceStatement(Session& session, Tokens& tokens) {
  session.RequireNoTransaction("CREATE WORKSPACE");
  bool if_absent = tokens.Accept({"IF", "NOT", "EXISTS"});
  std::string name = tokens.Identifier();
  tokens.ExpectEnd();
  CreateWorkspace(session.client(), name, if_absent);
  return session.NoRows();
}

CursorPtr DropWorkspaceStatement(Session& session, Tokens& tokens) {
  session.RequireNoTransaction("DROP WORKSPACE");
  bool if_exists = tokens.Accept({"IF", "EXISTS"});
  std::string name = tokens.Identifier();
  bool cascade = !tokens.Accept({"RESTRICT"}) && tokens.Accept({"CASCADE"});
  tokens.ExpectEnd();
  DropContainer(session.client(), ObjectKind::kWorkspace, {name}, cascade, if_exists);
  if (SameName(session.client().CurrentCollection().workspace, name)) {
    dd::ClientData::Get(session.client().context()).catalog_search_path->Reset();
  }
  return session.NoRows();
}

CursorPtr AlterSystem(Session& session, Tokens& tokens) {
  session.client().access().RequireAdmin("run ALTER SYSTEM");
  bool resets = tokens.Accept({"RESET"});
  if (!resets) tokens.Expect({"SET"});
  std::vector<Assignment> assignments =
      resets ? std::vector<Assignment>{{Join(tokens.Name(), "."), {}}} : tokens.Assignments();
  tokens.ExpectEnd();
  Transaction& transaction = session.transaction();
  for (const auto& [written_name, value] : assignments) {
    const OptionSpec& spec = FindOption(SettingSpecs(), written_name);
    if (spec.name == "functions.run_stored") {
      Refuse(
          "functions.run_stored is never stored. Give it to the process that opens the database.");
    }
    Object setting{.kind = ObjectKind::kSetting, .name = {.name = std::string(spec.name)}};
    ObjectPtr stored = transaction.objects().Find(setting.kind, setting.name);
    if (stored) setting.id = stored->id;
    if (value) {
      setting.definition = spec.Normalize(*value);
      if (spec.name == "memory_limit" && ParseNumber(setting.definition) < kMinMemoryLimit) {
        Refuse("memory_limit must be at least 16MB.");
      }
      transaction.Put(setting);
    } else if (stored) {
      transaction.Drop(*stored);
    }
    if (transaction.store().config().overrides.contains(setting.name.name)) {
      session.Notice(
          Concat(spec.name, " is stored, but this process was opened with its own value."));
    }
  }
  return session.NoRows();
}

CursorPtr SetTableOptions(Session& session, Tokens& tokens, const NameParts& name) {
  std::vector<Assignment> assignments = tokens.Assignments();
  tokens.ExpectEnd();
  Object table = *RequireRows(session.client(), name);
  RequireTable(table, "ALTER TABLE");
  for (const auto& [option, value] : assignments)
    SetOption(TableOptionSpecs(), table.options, option, value);
  session.transaction().Put(std::move(table));
  return session.NoRows();
}

CursorPtr AlterTable(Session& session, Tokens& tokens) {
  bool if_exists = tokens.Accept({"IF", "EXISTS"});
  NameParts table = tokens.Name();
  // DuckDB applies IF EXISTS to its own forms, which may name a table that is not ours.
  auto run = [&](auto form, const auto&... arguments) -> CursorPtr {
    if (if_exists && !FindRelation(session.client(), table)) return session.NoRows();
    return form(session, tokens, table, arguments...);
  };
  if (tokens.Accept({"CREATE", "TAG"})) return run(CreateTag);
  if (tokens.Peek({"DROP", "TAG"}) && !tokens.EndsAfter(2) && !tokens.Peek({"CASCADE"}, 2) &&
      !tokens.Peek({"RESTRICT"}, 2)) {
    tokens.Expect({"DROP", "TAG"});
    return run(DropTag);
  }
  if (tokens.Accept({"SET"})) {
    return tokens.Peek({"BY"}, 1) ? nullptr : run(SetTableOptions);
  }
  if (tokens.Accept({"ADD"})) {
    tokens.Accept({"COLUMN"});
    bool if_absent = tokens.Accept({"IF", "NOT", "EXISTS"});
    bool has_list = tokens.Accept({"("});
    if (!has_list && tokens.Peek({"AS"}, 2))
      Refuse(
          "A computed column takes its expression's type. Leave the type out, and CAST if needed.");
    if (!has_list && !tokens.Peek({"AS"}, 1)) return nullptr;
    std::vector<std::string> columns = {tokens.Identifier()};
    while (has_list && tokens.Accept({","})) columns.push_back(tokens.Identifier());
    if (has_list) tokens.Expect({")"});
    tokens.Expect({"AS"});
    return run(AddComputedColumns, columns, if_absent);
  }
  if (!tokens.Accept({"ALTER"})) return nullptr;
  tokens.Accept({"COLUMN"});
  std::string column = tokens.Identifier();
  if (tokens.Accept({"AS"})) return run(RedefineColumn, column);
  bool sets_option = tokens.Accept({"SET"}) && !tokens.StartsWithAny({"DEFAULT", "NOT", "DATA"});
  return sets_option ? run(SetColumnOptions, column) : nullptr;
}

CursorPtr Show(Session& session, Tokens& tokens, const char* query) {
  tokens.ExpectEnd();
  return session.Run(query);
}

// DuckDB would run these, and the result would not be what its user takes it for.
void RefuseMisleading(Tokens& tokens) {
  if (tokens.Peek({"EXPORT", "DATABASE"}) || tokens.Peek({"IMPORT", "DATABASE"})) {
    Refuse(
        "EXPORT and IMPORT DATABASE would lose history, computed columns and materialized views. "
        "Copy the closed database's directory, or COPY a table.");
  }
  if (tokens.StartsWithAny({"ANALYZE"}))
    Refuse("ANALYZE is not needed: each write keeps its own statistics.");
  if (!tokens.Accept({"SET"})) return;
  tokens.Accept({"GLOBAL"});
  for (const OptionSpec& spec : SettingSpecs()) {
    if (!tokens.Peek({spec.name.substr(0, spec.name.find('.'))})) continue;
    Refuse(
        "That is one of Upwell's settings. Use ALTER SYSTEM SET, or give it when opening the "
        "database.");
  }
}

CursorPtr RunCreateOrDrop(Session& session, Tokens& tokens) {
  if (tokens.Accept({"CREATE", "USER"})) return CreateUser(session, tokens);
  if (tokens.Accept({"DROP", "USER"})) return DropUser(session, tokens);
  if (tokens.Accept({"CREATE", "WORKSPACE"})) return CreateWorkspaceStatement(session, tokens);
  if (tokens.Accept({"DROP", "WORKSPACE"})) return DropWorkspaceStatement(session, tokens);
  if (tokens.Accept({"CREATE", "COLLECTION"}))
    return session.Run("CREATE SCHEMA " + tokens.TextUntil());
  if (tokens.Accept({"DROP", "COLLECTION"}))
    return session.Run("DROP SCHEMA " + tokens.TextUntil());
  if (tokens.Accept({"DROP", "MATERIALIZED", "VIEW"})) return DropMaterializedView(session, tokens);
  if (!tokens.Accept({"CREATE"})) return nullptr;
  bool replace = tokens.Accept({"OR", "REPLACE"});
  return tokens.Accept({"MATERIALIZED", "VIEW"}) ? CreateMaterializedView(session, tokens, replace)
                                                 : nullptr;
}

}  // namespace

CursorPtr RunOwnStatement(Session& session, Tokens& tokens) {
  if (tokens.AtEnd()) return session.NoRows();
  if (tokens.StartsWithAny({"CREATE", "DROP"})) return RunCreateOrDrop(session, tokens);
  if (tokens.Accept({"ALTER", "TABLE"})) return AlterTable(session, tokens);
  if (tokens.Accept({"ALTER", "USER"})) return AlterUser(session, tokens);
  if (tokens.Accept({"GRANT"})) return ChangeGrant(session, tokens, /*grants=*/true);
  if (tokens.Accept({"REVOKE"})) return ChangeGrant(session, tokens, /*grants=*/false);
  if (tokens.Accept({"SHOW", "USERS"})) return Show(session, tokens, "FROM upwell.users");
  if (tokens.Accept({"SHOW", "GRANTS"})) return ShowGrants(session, tokens);
  if (tokens.Accept({"ALTER", "SYSTEM"})) return AlterSystem(session, tokens);
  if (tokens.Accept({"ALTER", "MATERIALIZED", "VIEW"}))
    return AlterMaterializedView(session, tokens);
  if (tokens.Accept({"ALTER", "DATABASE"})) Refuse("Upwell does not support ALTER DATABASE.");
  if (tokens.Accept({"REFRESH", "COLUMN"})) return RefreshColumn(session, tokens);
  if (tokens.Accept({"REFRESH", "MATERIALIZED", "VIEW"}))
    return RefreshMaterializedView(session, tokens);
  if (tokens.Accept({"REFRESH"})) tokens.Fail("COLUMN or MATERIALIZED VIEW");
  if (tokens.Accept({"OPTIMIZE"})) return OptimizeTable(session, tokens);
  if (tokens.Accept({"VACUUM"})) return VacuumTables(session, tokens);
  if (tokens.Accept({"RESTORE"})) return RestoreTable(session, tokens);
  if (tokens.Accept({"CALL", "run_due"})) return RunDueJobs(session, tokens);
  if (tokens.Accept({"CANCEL"})) return CancelJob(session, tokens);
  if (tokens.Accept({"SHOW", "JOBS"})) return ShowJobs(session, tokens);
  if (tokens.Accept({"SHOW", "FUNCTIONS"})) return Show(session, tokens, "FROM upwell.functions");
  if (tokens.Accept({"SHOW", "WORKSPACES"})) return Show(session, tokens, "SHOW DATABASES");
  if (tokens.Accept({"SHOW", "COLLECTIONS"})) return Show(session, tokens, "SHOW SCHEMAS");
  if (tokens.Accept({"SHOW", "FRESHNESS"})) return Show(session, tokens, "FROM upwell.freshness");
  if (tokens.Accept({"SHOW", "MATERIALIZED", "VIEWS"})) {
    return Show(session, tokens, "FROM upwell.materialized_views");
  }
  if (tokens.Accept({"EXPLAIN", "REFRESH", "COLUMN"})) return ExplainColumnRefresh(session, tokens);
  if (tokens.Accept({"EXPLAIN", "REFRESH", "MATERIALIZED", "VIEW"}))
    return ExplainViewRefresh(session, tokens);
  RefuseMisleading(tokens);
  if (tokens.Accept({"EXPLAIN", "ANALYZE"}) &&
      (tokens.StartsWithAny(
          {"REFRESH", "OPTIMIZE", "VACUUM", "RESTORE", "ALTER", "CREATE", "DROP"}))) {
    RefuseExplainAnalyze();
  }
  return nullptr;
}

std::optional<std::vector<Column>> DescribeOwnStatement(Session& session, Tokens& tokens) {
  if (tokens.StartsWithAny({"REFRESH", "OPTIMIZE"})) return session.Rows(JobResult())->columns();
  if (tokens.Peek({"VACUUM"})) return session.Rows(VacuumResult())->columns();
  if (tokens.Peek({"CALL", "run_due"})) return session.Rows(DueJobsResult())->columns();
  if (tokens.AtEnd() ||
      tokens.StartsWithAny({"ABORT",   "ALTER",      "ATTACH",    "BEGIN",   "CANCEL", "COMMIT",
                            "CREATE",  "DEALLOCATE", "DETACH",    "DROP",    "END",    "GRANT",
                            "INSTALL", "LOAD",       "PREPARE",   "RELEASE", "RESET",  "RESTORE",
                            "REVOKE",  "ROLLBACK",   "SAVEPOINT", "SET",     "START",  "USE"})) {
    return std::vector<Column>();
  }
  if (!tokens.Peek({"SHOW"}) && !tokens.Peek({"EXPLAIN", "REFRESH"})) return std::nullopt;
  // These only read, so they can be run.
  CursorPtr rows = RunOwnStatement(session, tokens);
  if (!rows) return std::nullopt;
  rows->Abandon();
  return rows->columns();
}

}  // namespace upwell::sql
