#include "sql/authority/statements.h"

#include <duckdb/parser/statement/multi_statement.hpp>

#include "sql/errors.h"

namespace upwell::sql {
namespace {

using Type = dd::StatementType;
using Entry = dd::CatalogType;

bool IsAttached(dd::AttachedDatabase& database) {
  return !database.IsSystem() && !database.IsTemporary() &&
         database.GetCatalog().GetCatalogType() != "upwell";
}

void AuthorizeEntry(const Access& access, const char* verb, Entry type) {
  static constexpr std::array kAllowed = {
      Entry::TABLE_ENTRY, Entry::VIEW_ENTRY,        Entry::SCHEMA_ENTRY,      Entry::TYPE_ENTRY,
      Entry::MACRO_ENTRY, Entry::TABLE_MACRO_ENTRY, Entry::PREPARED_STATEMENT};
  if (std::ranges::count(kAllowed, type) > 0) return;
  access.RequireAdmin(
      Concat("run ", verb, " ", dd::StringUtil::Upper(dd::CatalogTypeToString(type))));
}

void AuthorizeCreate(Client& client, dd::CreateInfo& info) {
  AuthorizeEntry(client.access(), "CREATE", info.type);
  if (info.type != Entry::VIEW_ENTRY) return;
  // Others will run the view with their own rights, so it must hold nothing that its maker may not.
  auto& view = info.Cast<dd::CreateViewInfo>();
  if (view.binding_mode == dd::CreateViewBindingMode::SKIP_BINDING)
    client.access().RequireAdmin("create a view without binding it");
  if (!HasAttachedDatabases(client.context())) return;
  client.WithCatalog([&] {
    dd::shared_ptr<dd::Binder> binder = dd::Binder::CreateBinder(client.context());
    binder->Bind(*view.query->Copy());
    AuthorizeDatabases(client, *binder);
  });
}

void AuthorizeSet(const Access& access, dd::SetStatement& set) {
  if (set.scope == dd::SetScope::VARIABLE) return;
  if (set.scope == dd::SetScope::GLOBAL) access.RequireAdmin("change a global setting");
  if (set.scope == dd::SetScope::AUTOMATIC) set.scope = dd::SetScope::SESSION;
  for (const char* harmless : {"Calendar", "schema", "search_path", "TimeZone"}) {
    if (set.name == harmless) return;
  }
  access.RequireAdmin("change the setting " + Text(set.name));
}

}  // namespace

void AuthorizeStatement(Client& client, dd::SQLStatement& statement) {
  const Access& access = client.access();
  if (access.is_admin()) return;
  switch (statement.type) {
    case Type::SELECT_STATEMENT:
    case Type::CALL_STATEMENT:
    case Type::INSERT_STATEMENT:
    case Type::UPDATE_STATEMENT:
    case Type::DELETE_STATEMENT:
    case Type::MERGE_INTO_STATEMENT:
    case Type::TRANSACTION_STATEMENT:
      return;
    case Type::CREATE_STATEMENT:
      return AuthorizeCreate(client, *statement.Cast<dd::CreateStatement>().info);
    case Type::ALTER_STATEMENT:
      return AuthorizeEntry(access, "ALTER",
                            statement.Cast<dd::AlterStatement>().info->GetCatalogType());
    case Type::DROP_STATEMENT:
      return AuthorizeEntry(access, "DROP", statement.Cast<dd::DropStatement>().info->type);
    case Type::SET_STATEMENT:
      return AuthorizeSet(access, statement.Cast<dd::SetStatement>());
    case Type::EXPLAIN_STATEMENT:
      return AuthorizeStatement(client, *statement.Cast<dd::ExplainStatement>().stmt);
    case Type::PREPARE_STATEMENT:
      return AuthorizeStatement(client, *statement.Cast<dd::PrepareStatement>().statement);
    case Type::EXECUTE_STATEMENT: {
      // The user may have been an admin when it was prepared.
      auto& prepared = dd::ClientData::Get(client.context()).prepared_statements;
      auto found = prepared.find(statement.Cast<dd::ExecuteStatement>().name);
      if (found != prepared.end()) AuthorizeStatement(client, *found->second->unbound_statement);
      return;
    }
    case Type::MULTI_STATEMENT:
      for (auto& part : statement.Cast<dd::MultiStatement>().statements)
        AuthorizeStatement(client, *part);
      return;
    default:
      access.RequireAdmin("run " + dd::StatementTypeToString(statement.type));
  }
}

void AuthorizeDatabases(Client& client, dd::Binder& binder) {
  if (client.access().is_admin()) return;
  auto authorize = [&](const dd::Identifier& name, bool writes) {
    auto database = dd::DatabaseManager::Get(client.context()).GetDatabase(client.context(), name);
    if (!database || IsAttached(*database) || (writes && database->IsSystem()))
      client.access().RequireAdmin("use the database " + Text(name));
  };
  const dd::StatementProperties& properties = binder.GetStatementProperties();
  for (const auto& [name, identity] : properties.read_databases) authorize(name, false);
  for (const auto& [name, change] : properties.modified_databases) authorize(name, true);
}

void AuthorizeUnknownName(Client& client, const dd::QualifiedName& name) {
  if (client.access().is_admin()) return;
  if (std::ranges::any_of(name.Path(), [](const dd::Identifier& part) {
        return Text(part).find_first_of("./\\") != std::string::npos;
      })) {
    client.access().RequireAdmin("read files");
  }
  // Even `a.b` could be a file. This fails as for a missing table, and does not tell if it is one.
  if (!name.Schema().empty()) {
    dd::Catalog::GetEntry(client.context(), Entry::TABLE_ENTRY,
                          dd::Binder::CreateBinder(client.context())->BindTableName(name));
  }
}

bool HasAttachedDatabases(dd::ClientContext& context) {
  return std::ranges::any_of(dd::DatabaseManager::Get(context).GetDatabases(),
                             [](const auto& database) { return IsAttached(*database); });
}

void RequireNoHiddenNames(Client& client, const Error& error) {
  if (client.access().is_admin() || !HasAttachedDatabases(client.context())) return;
  // DuckDB's suggestions follow the first line, and may come from an attached database.
  std::string message = error.what();
  ThrowError(error.kind(), message.substr(0, message.find('\n')), error.sqlstate());
}

}  // namespace upwell::sql
