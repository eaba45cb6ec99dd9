#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>

#include "derived/worker_pool.h"
#include "jobs/scheduler.h"
#include "sql/client.h"
#include "sql/convert/type_cache.h"
#include "upwell/options.h"

namespace upwell::sql {

class Session;

// An open database: the store, DuckDB over it, and the jobs that run in this process. Thread-safe.
class Engine : public std::enable_shared_from_this<Engine> {
 public:
  Engine(const std::filesystem::path& location, const Options& options);
  ~Engine();

  Store& store() const;
  Runner& runner() const { return *runner_; }
  Evaluator& evaluator() const { return *evaluator_; }
  WorkerPool& workers() const { return *workers_; }
  // For what makes work possible without a commit.
  void WakeScheduler() const {
    if (scheduler_) scheduler_->Wake();
  }

  // Without options, for whoever opened the directory.
  std::shared_ptr<Session> Connect(const std::optional<SessionOptions>& options = {});
  // The newest of all, from any thread, even while the engine closes.
  std::shared_ptr<const ObjectSet> NewestObjects();
  void Close();

  // A client for stored SQL, which shares nothing with a user's session. It returns to the pool
  // when released.
  std::shared_ptr<Client> Borrow(Transaction& transaction, Monitor& monitor,
                                 const SqlContext& sql_context = {});

  // Brings DuckDB's attached catalogs and limits in line with the database.
  void Follow(const DatabaseState& state);

  // `context` must be in a DuckDB transaction.
  dd::LogicalType TypeOf(dd::ClientContext& context, const std::string& sql_type) {
    return types_.Get(context, sql_type);
  }

 private:
  std::shared_ptr<Client> BorrowBare();
  void StartDuckDb(dd::DBConfig& config);

  std::unique_ptr<Store> store_;
  std::unique_ptr<WorkerPool> workers_;
  std::unique_ptr<RayPool> ray_;
  std::unique_ptr<dd::DuckDB> duckdb_;
  std::unique_ptr<Evaluator> evaluator_;
  std::unique_ptr<Runner> runner_;
  std::unique_ptr<Scheduler> scheduler_;

  std::mutex follow_mutex_;
  DatabaseState followed_;
  std::map<std::string, std::string> attached_;  // Workspaces, by lower-case name.

  std::mutex mutex_;
  bool is_closed_ = false;
  std::vector<std::weak_ptr<Session>> sessions_;
  std::vector<std::unique_ptr<Client>> idle_clients_;

  TypeCache types_;
};

}  // namespace upwell::sql
