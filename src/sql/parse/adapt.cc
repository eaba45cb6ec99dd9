#include "sql/parse/adapt.h"

#include <duckdb/parser/parsed_data/copy_info.hpp>
#include <duckdb/parser/statement/multi_statement.hpp>

#include "sql/catalog/table_entry.h"
#include "sql/errors.h"
#include "sql/parse/names.h"
#include "sql/plan/rules.h"
#include "sql/scan/functions.h"
#include "sql/statements/alter.h"
#include "sql/statements/loading.h"
#include "sql/statements/objects.h"

namespace upwell::sql {
namespace {

using Type = dd::StatementType;

[[noreturn]] void RefuseJoinedUpdate() {
  Refuse(
      "UPDATE changes one table, so FROM and joins are refused. To take values from another "
      "table, use MERGE.");
}

// The table that a statement writes. Null if it is not ours, or if the binder should say that it
// does not exist.
ObjectPtr FindTarget(Client& client, const char* statement, const dd::QualifiedName& qualified) {
  NameParts name = PartsOf(qualified);
  ObjectPtr target = FindRelation(client, name);
  if (target) client.access().Require(Role::kWriter, *target);
  if (target) RequireTable(*target, statement);
  if (target) return target;
  std::string schema = Lower(Text(qualified.Schema()));
  bool is_system =
      schema == kSystemSchema || schema == "information_schema" || schema == "pg_catalog";
  bool is_frame = name.size() == 1 && client.arrow_sources().contains(Lower(name[0]));
  bool is_file = dd::ReplacementScan::CanReplace(
      Join(name, "."), {"csv", "tsv", "json", "jsonl", "ndjson", "parquet"});
  if (is_system || is_frame || is_file) {
    Refuse(statement, " works only on tables in Upwell's catalog, and ", Join(name, "."), " is ",
           is_system  ? "a system table."
           : is_frame ? "registered data."
                      : "a file.");
  }
  return nullptr;
}

ObjectPtr FindTarget(Client& client, const char* statement, const dd::TableRef& table) {
  if (table.type != dd::TableReferenceType::BASE_TABLE) {
    Refuse(statement, " works only on tables in Upwell's catalog.");
  }
  return FindTarget(client, statement, table.Cast<dd::BaseTableRef>().GetQualifiedName());
}

// Computed columns are left out of a default column list, and refused in a written one.
void CompleteColumns(Client& client, const ObjectPtr& table, dd::vector<dd::Identifier>& columns,
                     bool wants_default) {
  if (!table || table->column_options.empty()) return;
  SchemaPtr schema = client.transaction().Table(table->id)->schema;
  for (const dd::Identifier& column : columns) {
    const Field* field = schema->Find(Text(column));
    if (field != nullptr && field->computation) RefuseWritingComputed(*field);
  }
  if (!columns.empty() || !wants_default) return;
  for (const Field* field : schema->Plain()) columns.emplace_back(field->name);
}

void RefuseRepeats(const dd::UpdateSetInfo& set) {
  dd::identifier_set_t assigned;
  for (const dd::Identifier& column : set.columns) {
    if (!assigned.insert(column).second)
      Refuse("Column \"", Text(column), "\" is assigned more than once.");
  }
}

// An UPDATE arm with no SET list assigns the source's columns in order, to those that are not
// computed.
dd::unique_ptr<dd::UpdateSetInfo> AssignByPosition(Client& client, const ObjectPtr& table,
                                                   const dd::TableRef& source) {
  auto set = dd::make_uniq<dd::UpdateSetInfo>();
  CompleteColumns(client, table, set->columns, true);
  if (set->columns.empty()) return nullptr;
  bool is_bare = source.alias.empty() && source.type == dd::TableReferenceType::BASE_TABLE;
  const dd::Identifier& alias = is_bare ? source.Cast<dd::BaseTableRef>().Table() : source.alias;
  for (const SourceColumn& column : DescribeSource(client, source.ToString())) {
    set->expressions.push_back(dd::make_uniq<dd::ColumnRefExpression>(
        dd::Identifier(column.name), alias.empty() ? dd::Identifier("unnamed_subquery") : alias));
  }
  if (set->expressions.size() != set->columns.size()) {
    Refuse("The source has ", set->expressions.size(), " columns, and ", table->name.ToString(),
           " has ", set->columns.size(),
           " that are not computed. To match them by name, write UPDATE BY NAME.");
  }
  return set;
}

void AdaptUpdate(Client& client, dd::UpdateQueryNode& update) {
  if (update.from_table) RefuseJoinedUpdate();
  FindTarget(client, "UPDATE", *update.table);
  RefuseRepeats(*update.set_info);
}

void AdaptInsert(Client& client, dd::InsertQueryNode& insert) {
  ObjectPtr table = FindTarget(client, "INSERT", insert.qualified_name);
  if (table && insert.on_conflict_info) {
    Refuse(
        "ON CONFLICT, OR REPLACE and OR IGNORE need a key, and Upwell's tables have none. Use "
        "MERGE.");
  }
  CompleteColumns(
      client, table, insert.columns,
      !insert.default_values && insert.column_order == dd::InsertColumnOrder::INSERT_BY_POSITION);
}

void AdaptMerge(Client& client, dd::MergeQueryNode& merge) {
  ObjectPtr table = FindTarget(client, "MERGE", *merge.target);
  if (!table) return;
  for (auto& [when, actions] : merge.actions) {
    for (dd::unique_ptr<dd::MergeIntoAction>& action : actions) {
      bool by_position = action->column_order == dd::InsertColumnOrder::INSERT_BY_POSITION;
      if (action->update_info) {
        RefuseRepeats(*action->update_info);
      } else if (action->action_type == dd::MergeActionType::MERGE_UPDATE && by_position) {
        action->update_info = AssignByPosition(client, table, *merge.source);
      }
      if (action->action_type == dd::MergeActionType::MERGE_INSERT) {
        CompleteColumns(client, table, action->insert_columns,
                        by_position && !action->default_values);
      }
    }
  }
  // With this arm every source row reaches the sink, which must note the keys that were sought.
  constexpr auto kUnmatched = dd::MergeActionCondition::WHEN_NOT_MATCHED_BY_TARGET;
  if (OptionReader::ForTable(*table).Text("conflict_scope") == "rows" &&
      !merge.actions.contains(kUnmatched)) {
    merge.actions[kUnmatched].push_back(dd::make_uniq<dd::MergeIntoAction>());
    merge.actions[kUnmatched].back()->action_type = dd::MergeActionType::MERGE_DO_NOTHING;
  }
}

void AdaptCreate(Client& client, dd::CreateInfo& info) {
  if (info.type == dd::CatalogType::TRIGGER_ENTRY)
    Refuse("Upwell does not support CREATE TRIGGER.");
  if (info.type == dd::CatalogType::INDEX_ENTRY) {
    Refuse(
        "Upwell does not support CREATE INDEX. Scans skip data by its bounds; to tighten them, "
        "use OPTIMIZE TABLE ... ORDER BY.");
  }
  bool is_relation =
      info.type == dd::CatalogType::TABLE_ENTRY || info.type == dd::CatalogType::VIEW_ENTRY;
  NameParts parts = PartsOf(info.GetQualifiedName());
  if (info.temporary || !is_relation) return;
  ObjectName name = ResolveNewName(client, parts);
  bool is_other_database =
      parts.size() == 2 &&
      (SameName(parts[0], TEMP_CATALOG) ||
       dd::DatabaseManager::Get(client.context()).GetDatabase(dd::Identifier(parts[0])));
  Transaction& transaction = client.transaction();
  if (is_other_database || !transaction.objects().Find(ObjectKind::kWorkspace, {name.workspace}))
    return;
  CreateCollection(client, {name.workspace, name.collection}, /*if_absent=*/true);
}

void AdaptExplain(Client& client, dd::ExplainStatement& explain) {
  Type type = explain.stmt->type;
  if (explain.explain_type == dd::ExplainType::EXPLAIN_ANALYZE && type != Type::SELECT_STATEMENT &&
      type != Type::EXECUTE_STATEMENT) {
    RefuseExplainAnalyze();
  }
  // Explaining a CREATE must not make its collection.
  if (type != Type::CREATE_STATEMENT) AdaptStatement(client, *explain.stmt);
}

template <typename Info>
Info* AlterOf(dd::SQLStatement& statement) {
  if (statement.type != Type::ALTER_STATEMENT) return nullptr;
  return dynamic_cast<Info*>(statement.Cast<dd::AlterStatement>().info.get());
}

// DuckDB turns ADD COLUMN with any default but a literal into ADD, UPDATE and SET DEFAULT. Only a
// default that differs for each row needs that.
void AdaptParts(Client& client, dd::vector<dd::unique_ptr<dd::SQLStatement>>& parts) {
  auto* add = parts.size() >= 3 ? AlterOf<dd::AddColumnInfo>(*parts[0]) : nullptr;
  auto* set_default = add != nullptr ? AlterOf<dd::SetDefaultInfo>(*parts[2]) : nullptr;
  if (set_default != nullptr && FindRelation(client, PartsOf(add->GetQualifiedName()))) {
    bool varies = false;
    client.WithCatalog(
        [&] { varies = BindDefault(client, *set_default->expression)->IsVolatile(); });
    if (varies) return;
    add->new_column.SetDefaultValue(std::move(set_default->expression));
    parts.erase(parts.begin() + 1, parts.begin() + 3);
  }
  for (auto& part : parts) AdaptStatement(client, *part);
}

bool HasAssignments(Type type) {
  return type == Type::UPDATE_STATEMENT || type == Type::MERGE_INTO_STATEMENT;
}

}  // namespace

void AdaptStatement(Client& client, dd::SQLStatement& statement) {
  client.statement().judges_assignments = HasAssignments(statement.type);
  switch (statement.type) {
    case Type::UPDATE_STATEMENT:
      return AdaptUpdate(client, *statement.Cast<dd::UpdateStatement>().node);
    case Type::INSERT_STATEMENT:
      return AdaptInsert(client, *statement.Cast<dd::InsertStatement>().node);
    case Type::MERGE_INTO_STATEMENT:
      return AdaptMerge(client, *statement.Cast<dd::MergeIntoStatement>().node);
    case Type::CREATE_STATEMENT:
      return AdaptCreate(client, *statement.Cast<dd::CreateStatement>().info);
    case Type::EXPLAIN_STATEMENT:
      return AdaptExplain(client, statement.Cast<dd::ExplainStatement>());
    case Type::PREPARE_STATEMENT:
      return AdaptStatement(client, *statement.Cast<dd::PrepareStatement>().statement);
    case Type::DELETE_STATEMENT:
      FindTarget(client, "DELETE", *statement.Cast<dd::DeleteStatement>().node->table);
      return;
    case Type::COPY_STATEMENT: {
      dd::CopyInfo& copy = *statement.Cast<dd::CopyStatement>().info;
      if (!copy.is_from) return;
      return CompleteColumns(client, FindTarget(client, "COPY", copy.GetQualifiedName()),
                             copy.select_list, true);
    }
    case Type::EXECUTE_STATEMENT: {
      auto& prepared = dd::ClientData::Get(client.context()).prepared_statements;
      auto found = prepared.find(statement.Cast<dd::ExecuteStatement>().name);
      client.statement().judges_assignments =
          found != prepared.end() && HasAssignments(found->second->statement_type);
      return;
    }
    case Type::ALTER_STATEMENT: {
      auto* alter = AlterOf<dd::AddConstraintInfo>(statement);
      if (alter != nullptr && FindRelation(client, PartsOf(alter->GetQualifiedName())))
        RefuseConstraint(*alter->constraint);
      return;
    }
    case Type::MULTI_STATEMENT:
      return AdaptParts(client, statement.Cast<dd::MultiStatement>().statements);
    case Type::DETACH_STATEMENT: {
      const std::string& name = Text(statement.Cast<dd::DetachStatement>().info->name);
      if (client.transaction().objects().Find(ObjectKind::kWorkspace, {name})) {
        Refuse(name, " is a workspace, so DETACH is refused. To remove it, use DROP WORKSPACE.");
      }
      return;
    }
    case Type::ATTACH_STATEMENT:
      if (statement.Cast<dd::AttachStatement>().info->on_conflict ==
          dd::OnCreateConflict::REPLACE_ON_CONFLICT) {
        Refuse("ATTACH OR REPLACE could displace a workspace. DETACH first.");
      }
      return;
    default:
      return;
  }
}

void ExplainUnparsedUpdate(Tokens& tokens) {
  tokens.Rewind();
  if (!tokens.HasOutsideBrackets({"UPDATE"}) || tokens.HasOutsideBrackets({"MERGE"}) ||
      tokens.HasOutsideBrackets({"INSERT"}) || tokens.HasOutsideBrackets({"FOR", "UPDATE"})) {
    return;
  }
  for (const char* clause : {"REPLACE", "IGNORE", "ABORT", "FAIL", "ROLLBACK"}) {
    if (tokens.HasOutsideBrackets({"UPDATE", "OR", clause}))
      Refuse("UPDATE OR ", clause, " is not supported.");
  }
  if (tokens.HasOutsideBrackets({"JOIN"})) RefuseJoinedUpdate();
  if (tokens.HasOutsideBrackets({"OUTPUT"})) {
    Refuse("OUTPUT is not supported: UPDATE reports a count of rows.");
  }
  if (tokens.HasOutsideBrackets({"LIMIT"}) || tokens.HasOutsideBrackets({"UPDATE", "TOP"})) {
    Refuse("UPDATE takes no LIMIT, because it changes rows as a set. Narrow the WHERE condition.");
  }
  if (!tokens.Accept({"UPDATE"}) || tokens.Peek({"SET"}) || tokens.AtEnd()) return;
  std::string target = tokens.TextUntil({"SET"});
  Parameters none;
  Tokens target_tokens(target, none);
  if (target_tokens.HasOutsideBrackets({","}) && !tokens.AtEnd()) RefuseJoinedUpdate();
  if (target.starts_with('\'') || target_tokens.HasOutsideBrackets({"("})) {
    Refuse("UPDATE works only on tables in Upwell's catalog.");
  }
}

}  // namespace upwell::sql
