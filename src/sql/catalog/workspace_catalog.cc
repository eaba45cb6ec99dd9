#include "sql/catalog/workspace_catalog.h"

#include <list>

#include "sql/catalog/entry_cache.h"
#include "sql/errors.h"
#include "sql/parse/names.h"
#include "sql/statements/objects.h"
#include "sql/write/sinks.h"

namespace upwell::sql {
namespace {

constexpr const char* kCatalogType = "upwell";

[[noreturn]] void RefuseNesting() {
  Refuse("A collection's name is workspace.collection, and there is no such workspace.");
}

// The session commits, so that errors keep their types. DuckDB only needs a token to hold.
class TokenTransactions : public dd::TransactionManager {
 public:
  using dd::TransactionManager::TransactionManager;

  dd::Transaction& StartTransaction(dd::ClientContext& context) override {
    std::scoped_lock lock(mutex_);
    return open_.emplace_back(*this, context);
  }
  dd::ErrorData CommitTransaction(dd::ClientContext& /*context*/, dd::Transaction& token) override {
    RollbackTransaction(token);
    return {};
  }
  void RollbackTransaction(dd::Transaction& token) override {
    std::scoped_lock lock(mutex_);
    open_.remove_if([&](const dd::Transaction& held) { return &held == &token; });
  }
  // Every commit is durable already.
  void Checkpoint(dd::ClientContext& /*context*/, bool /*force*/) override {}

 private:
  std::mutex mutex_;
  std::list<dd::Transaction> open_;
};

class WorkspaceCatalog : public dd::Catalog {
 public:
  using dd::Catalog::Catalog;
  using dd::Catalog::Initialize;
  using dd::Catalog::PlanDelete;
  using dd::Catalog::PlanUpdate;

  void Initialize(bool /*load_builtin*/) override {}
  std::string GetCatalogType() override { return kCatalogType; }
  bool InMemory() override { return false; }
  std::string GetDBPath() override { return ""; }
  bool SupportsTimeTravel() const override { return true; }
  dd::DatabaseSize GetDatabaseSize(dd::ClientContext& /*context*/) override {
    throw dd::BinderException("Upwell reports sizes in upwell.files");
  }

  dd::optional_ptr<dd::SchemaCatalogEntry> LookupSchema(dd::CatalogTransaction transaction,
                                                        const dd::EntryLookupInfo& lookup,
                                                        dd::OnEntryNotFound if_absent) override {
    Client& client = Client::Of(transaction.GetContext());
    return LookupSchemaPath(
        transaction, lookup, if_absent,
        [&](const dd::EntryLookupInfo& root) -> dd::optional_ptr<dd::CatalogEntry> {
          ObjectPtr collection = client.transaction().objects().Find(
              ObjectKind::kCollection, {Text(GetName()), root.GetEntryName()});
          return collection ? &client.entries().ForCollection(*this, collection) : nullptr;
        });
  }

  void ScanSchemas(dd::ClientContext& context,
                   std::function<void(dd::SchemaCatalogEntry&)> visit) override {
    Client& client = Client::Of(context);
    for (const ObjectPtr& collection :
         client.transaction().objects().OfKind(ObjectKind::kCollection)) {
      if (GetName() == collection->name.workspace && client.access().CanSee(*collection)) {
        visit(client.entries().ForCollection(*this, collection));
      }
    }
  }

  dd::optional_ptr<dd::CatalogEntry> CreateSchema(dd::CatalogTransaction transaction,
                                                  dd::CreateSchemaInfo& info) override {
    ForDuckDb([&] {
      if (info.IsNested()) RefuseNesting();
      CreateCollection(Client::Of(transaction.GetContext()),
                       {Text(GetName()), Text(info.SchemaName())},
                       info.on_conflict == dd::OnCreateConflict::IGNORE_ON_CONFLICT);
    });
    return nullptr;
  }

  dd::PhysicalOperator& PlanCreateTableAs(dd::ClientContext& context,
                                          dd::PhysicalPlanGenerator& planner,
                                          dd::LogicalCreateTable& op,
                                          dd::PhysicalOperator& rows) override {
    return PlanCreateTableSink(context, planner, op, rows);
  }
  dd::PhysicalOperator& PlanInsert(dd::ClientContext& context, dd::PhysicalPlanGenerator& planner,
                                   dd::LogicalInsert& op,
                                   dd::optional_ptr<dd::PhysicalOperator> rows) override {
    return PlanInsertSink(context, planner, op, *rows);
  }
  dd::PhysicalOperator& PlanDelete(dd::ClientContext& context, dd::PhysicalPlanGenerator& planner,
                                   dd::LogicalDelete& op, dd::PhysicalOperator& rows) override {
    return PlanDeleteSink(context, planner, op, rows);
  }
  dd::PhysicalOperator& PlanUpdate(dd::ClientContext& context, dd::PhysicalPlanGenerator& planner,
                                   dd::LogicalUpdate& op, dd::PhysicalOperator& rows) override {
    return PlanUpdateSink(context, planner, op, rows);
  }
  dd::PhysicalOperator& PlanMergeInto(dd::ClientContext& context,
                                      dd::PhysicalPlanGenerator& planner, dd::LogicalMergeInto& op,
                                      dd::PhysicalOperator& rows) override {
    return PlanMergeSink(context, planner, op, rows);
  }

 private:
  void DropSchema(dd::ClientContext& context, dd::DropInfo& info) override {
    ForDuckDb([&] {
      if (PartsOf(info.GetQualifiedName()).size() > 2) RefuseNesting();
      DropContainer(Client::Of(context), ObjectKind::kCollection,
                    {Text(GetName()), Text(info.GetQualifiedName().Name())}, info.cascade,
                    info.if_not_found == dd::OnEntryNotFound::RETURN_NULL);
    });
  }
};

}  // namespace

void RegisterWorkspaceCatalog(dd::DatabaseInstance& database) {
  auto extension = dd::make_shared_ptr<dd::StorageExtension>();
  extension->attach = [](dd::optional_ptr<dd::StorageExtensionInfo>, dd::ClientContext&,
                         dd::AttachedDatabase& attached, const std::string&, dd::AttachInfo&,
                         dd::AttachOptions&) -> dd::unique_ptr<dd::Catalog> {
    return dd::make_uniq<WorkspaceCatalog>(attached);
  };
  extension->create_transaction_manager =
      [](dd::optional_ptr<dd::StorageExtensionInfo>, dd::AttachedDatabase& attached,
         dd::Catalog&) -> dd::unique_ptr<dd::TransactionManager> {
    return dd::make_uniq<TokenTransactions>(attached);
  };
  dd::StorageExtension::Register(dd::DBConfig::GetConfig(database), kCatalogType, extension);
}

void AttachWorkspace(dd::ClientContext& context, const std::string& name) {
  dd::AttachInfo info;
  info.name = dd::Identifier(name);
  // It displaces a database that a user attached here before another process made the workspace.
  DetachWorkspace(context, name);
  dd::AttachOptions options({{"type", dd::Value(kCatalogType)}}, dd::AccessMode::READ_WRITE);
  context.RunFunctionInTransaction(
      [&] { dd::DatabaseManager::Get(context).AttachDatabase(context, info, options); });
}

void DetachWorkspace(dd::ClientContext& context, const std::string& name) {
  context.RunFunctionInTransaction([&] {
    dd::DatabaseManager::Get(context).DetachDatabase(context, dd::Identifier(name),
                                                     dd::OnEntryNotFound::RETURN_NULL, true);
  });
}

}  // namespace upwell::sql
