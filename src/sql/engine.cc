#include "sql/engine.h"

#include <duckdb/common/local_file_system.hpp>
#include <functional>
#include <list>

#include "derived/remote/ray_pool.h"
#include "sql/authority/functions.h"
#include "sql/catalog/workspace_catalog.h"
#include "sql/convert/widen.h"
#include "sql/derive/evaluator.h"
#include "sql/errors.h"
#include "sql/plan/rules.h"
#include "sql/plan/volatility.h"
#include "sql/s3_files.h"
#include "sql/scan/functions.h"
#include "sql/session.h"
#include "storage/descriptor.h"

namespace upwell::sql {
namespace {

constexpr std::string_view kSpillPrefix = "spill-";

// DuckDB's figures, since they respect a container's limits.
OptionMap MachineDefaults() {
  dd::LocalFileSystem files;
  dd::idx_t memory = dd::DBConfig::GetSystemAvailableMemory(files);
  return {{"cache_bytes", std::to_string(memory / 5)},
          {"memory_limit", std::to_string(memory / 2)},
          {"threads", std::to_string(dd::DBConfig::GetSystemMaxThreads(files))}};
}

// They may hold rows that have since been erased.
void RemoveSpillsOfTheDead(const std::filesystem::path& directory, Presence& presence) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(directory, ignored)) {
    std::string name = entry.path().filename();
    if (!name.starts_with(kSpillPrefix)) continue;
    int64_t owner = std::strtoll(&name[kSpillPrefix.size()], nullptr, 10);
    if (owner > 0 && owner < int64_t{1} << 61U && name == Concat(kSpillPrefix, owner) &&
        !presence.IsAlive(OwnerId{owner}))
      std::filesystem::remove_all(entry.path(), ignored);
  }
}

// DuckDB ends the process if it runs out of descriptors while it starts.
void RequireSpareDescriptors() {
  std::list<Descriptor> spare;
  while (spare.size() < 2) spare.emplace_back("/dev/null", O_RDONLY);
}

}  // namespace

Engine::Engine(const std::filesystem::path& location, const Options& options) {
  if (std::string_view loaded = dd::DuckDB::LibraryVersion(); loaded != UPWELL_DUCKDB_VERSION) {
    throw StorageError(Concat("Upwell needs DuckDB " UPWELL_DUCKDB_VERSION ", but ", loaded,
                              " is loaded in its place."));
  }
  StoreConfig config{location, options.read_only, options.create_if_missing, MachineDefaults()};
  for (const auto& [name, value] : options.settings) {
    SetOption(SettingSpecs(), config.overrides, name, value);
  }
  config.storage = options.storage;
  config.clock = options.clock;
  config.file_system = options.file_system;
  config.widen = std::bind_front(Widen, std::ref(*this));
  store_ = std::make_unique<Store>(std::move(config));
  workers_ = std::make_unique<WorkerPool>(*store_, options.python_executable, options.python_path);
  ray_ = std::make_unique<RayPool>(*store_, options);

  dd::DBConfig duckdb_config;
  StartDuckDb(duckdb_config);
  evaluator_ = MakeEvaluator(*this);
  runner_ = std::make_unique<Runner>(*store_, *evaluator_, *ray_);
  if (!options.scheduler || options.read_only) return;
  scheduler_ = std::make_unique<Scheduler>(*store_, *runner_);
  store_->SetCommitListener([this] { scheduler_->Wake(); });
  runner_->SetFinishListener([this] { scheduler_->Wake(); });
  scheduler_->Start();
}

void Engine::StartDuckDb(dd::DBConfig& config) {
  followed_ = store_->Known();
  config.options.maximum_memory =
      static_cast<dd::idx_t>(followed_.settings().Number("memory_limit"));
  config.options.maximum_threads = static_cast<dd::idx_t>(followed_.settings().Number("threads"));
  // Beside the data and not in /tmp, which is often memory itself.
  std::filesystem::path spill = store_->backend().directory();
  if (spill.empty() || store_->config().read_only) {
    spill = std::filesystem::temp_directory_path();
  } else {
    RemoveSpillsOfTheDead(spill, store_->presence());
  }
  config.options.temporary_directory =
      spill / Concat(kSpillPrefix, Number(store_->presence().owner()));
  // With these threads, a COPY that fails can deadlock as it aborts its file's pending writes.
  config.SetOptionByName("async_threads", dd::Value::BIGINT(0));
  config.SetOptionByName("autoinstall_known_extensions", dd::Value::BOOLEAN(false));
  config.SetOptionByName("autoload_known_extensions", dd::Value::BOOLEAN(false));
  RequireSpareDescriptors();
  duckdb_ = std::make_unique<dd::DuckDB>(nullptr, &config);

  dd::DatabaseInstance& instance = *duckdb_->instance;
  RegisterWorkspaceCatalog(instance);
  RegisterPlanRules(instance);
  RegisterTableFunctions(instance);
  RegisterCurrentUser(instance);
  RegisterS3Files(instance, store_->storage());
  MarkVolatileBuiltIns(instance);
  GuardFunctions(instance);
  DatabaseState state = std::exchange(followed_, {.setting_values = followed_.setting_values});
  Follow(state);
  // Whatever went into DuckDB's own in-memory database would be lost at exit.
  dd::DatabaseManager::Get(instance).SetDefaultDatabase(kDefaultWorkspace);
  BorrowBare()->Run("DETACH memory");
}

Engine::~Engine() { Close(); }

Store& Engine::store() const {
  if (!store_) Refuse("The database is closed.");
  return *store_;
}

std::shared_ptr<const ObjectSet> Engine::NewestObjects() {
  std::scoped_lock lock(mutex_);
  if (is_closed_) Refuse("The database is closed.");
  return store_->Sync().objects;
}

std::shared_ptr<Session> Engine::Connect(const std::optional<SessionOptions>& options) {
  std::optional<ObjectId> user_id;
  if (options) {
    ObjectPtr user = FindUser(*NewestObjects(), options->user);
    if (!user)
      throw PermissionDeniedError(Concat("No permission: there is no user ", options->user, "."));
    user_id = user->id;
  }
  std::scoped_lock lock(mutex_);
  if (is_closed_) Refuse("The database is closed.");
  std::erase_if(sessions_, [](const auto& session) { return session.expired(); });
  auto session = std::make_shared<Session>(shared_from_this(), *duckdb_, user_id,
                                           options && options->postgres);
  sessions_.push_back(session);
  return session;
}

void Engine::Close() {
  std::vector<std::weak_ptr<Session>> sessions;
  {
    std::scoped_lock lock(mutex_);
    if (std::exchange(is_closed_, true)) return;
    sessions.swap(sessions_);
  }
  if (scheduler_) scheduler_->Stop();
  for (const std::weak_ptr<Session>& weak : sessions) {
    if (std::shared_ptr<Session> session = weak.lock()) session->Close();
  }
  runner_.reset();
  scheduler_.reset();
  idle_clients_.clear();
  duckdb_.reset();
  ray_.reset();
  workers_.reset();
  store_.reset();
}

std::shared_ptr<Client> Engine::BorrowBare() {
  std::unique_ptr<Client> client;
  if (std::scoped_lock lock(mutex_); !idle_clients_.empty()) {
    client = std::move(idle_clients_.back());
    idle_clients_.pop_back();
  }
  if (!client) client = std::make_unique<Client>(*this, *duckdb_);
  return {client.release(), [this](Client* returned) {
            returned->stored_names() = {};
            returned->SetAccess({});
            returned->context().ClearInterrupt();
            std::scoped_lock lock(mutex_);
            idle_clients_.emplace_back(returned);
          }};
}

std::shared_ptr<Client> Engine::Borrow(Transaction& transaction, Monitor& monitor,
                                       const SqlContext& sql_context) {
  std::shared_ptr<Client> client = BorrowBare();
  client->BeginStatement(transaction, monitor);
  client->statement().is_stored_sql = true;
  client->UseSqlContext(sql_context);
  return client;
}

void Engine::Follow(const DatabaseState& state) {
  std::scoped_lock lock(follow_mutex_);
  if (state.objects == followed_.objects || state.sequence < followed_.sequence) return;
  std::map<std::string, std::string> workspaces;
  for (const ObjectPtr& workspace : state.objects->OfKind(ObjectKind::kWorkspace)) {
    workspaces[Lower(workspace->name.workspace)] = workspace->name.workspace;
  }
  if (workspaces != attached_) {
    dd::Connection connection(*duckdb_);
    for (const auto& [key, name] : attached_) {
      if (!workspaces.contains(key)) DetachWorkspace(*connection.context, name);
    }
    for (const auto& [key, name] : workspaces) {
      if (!attached_.contains(key)) AttachWorkspace(*connection.context, name);
    }
    attached_ = std::move(workspaces);
  }
  for (const std::string name : {"memory_limit", "threads"}) {
    std::string_view value = state.settings().Text(name);
    if (value == followed_.settings().Text(name)) continue;
    // DuckDB refuses a limit below what it holds now; the next process starts within it.
    dd::Connection(*duckdb_).Query(
        Concat("SET GLOBAL ", name, " = '", value, name == "threads" ? "'" : "B'"));
  }
  followed_ = state;
}

}  // namespace upwell::sql
