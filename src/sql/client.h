#pragma once

#include <arrow/type_fwd.h>

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "base/monitor.h"
#include "catalog/access.h"
#include "derived/view_definition.h"
#include "sql/convert/values.h"
#include "sql/duckdb.h"

namespace upwell::sql {

class Engine;
class EntryCache;

// What a statement has to tell its user. Thread-safe, and each is kept once.
class Notices {
 public:
  void Add(std::string notice);
  std::vector<std::string> All() const;

 private:
  mutable std::mutex mutex_;
  std::vector<std::string> notices_;
};

// Data from the host program: a table that any query may read, or a stream that one may.
struct ArrowSource {
  std::shared_ptr<arrow::Table> table;
  std::shared_ptr<arrow::RecordBatchReader> stream;
};

// While stored SQL is bound, these stand in for what the catalog holds under their names today.
struct StoredNames {
  std::vector<ViewSource> sources;
  std::vector<ObjectPtr> objects;
  // Columns added to the sources since are visible too.
  bool shows_new_columns = false;
  // No macro or function but those in `objects` is visible, so none can come to hide a built-in
  // one.
  bool hides_other_functions = false;
  // What a view used besides its sources. If set, nothing made since can take over one of its
  // names.
  std::optional<std::vector<ObjectId>> uses;
};

// What DuckDB's hooks need to know of the statement that they are called for.
struct StatementState {
  std::shared_ptr<Notices> notices = std::make_shared<Notices>();
  // UPDATE and MERGE judge the types of their assignments, where INSERT just casts.
  bool judges_assignments = false;
  // Hashes of the keys that a MERGE looked for, if its table tracks reads by row.
  std::shared_ptr<std::set<dd::hash_t>> merge_keys;
  bool is_stored_sql = false;

  bool only_explains = false;
};

// A DuckDB connection, and the transaction and names that its statements see. It serves a user's
// session, or is lent out by the engine for stored SQL. One thread uses it at a time.
class Client {
 public:
  Client(Engine& engine, dd::DuckDB& database);
  ~Client();

  static Client& Of(dd::ClientContext& context);
  // Null for a connection that the engine made for itself.
  static Client* Find(dd::ClientContext& context);

  Engine& engine() const { return engine_; }
  dd::ClientContext& context() const { return *connection_.context; }
  Transaction& transaction() const;
  Monitor& monitor() const { return *monitor_; }
  EntryCache& entries() const { return *entries_; }
  const Access& access() const { return access_; }
  void SetAccess(Access access) { access_ = std::move(access); }

  // Both must outlive the statement and the reading of its rows.
  void BeginStatement(Transaction& transaction, Monitor& monitor);
  void UseMonitor(Monitor& monitor) { monitor_ = &monitor; }
  StatementState& statement() { return statement_; }
  StoredNames& stored_names() { return stored_names_; }
  // By lower-case name.
  std::map<std::string, ArrowSource>& arrow_sources() { return arrow_sources_; }

  ObjectName CurrentCollection() const;
  SqlContext CurrentSqlContext() const;
  void UseSqlContext(const SqlContext& sql_context);

  dd::unique_ptr<dd::SQLStatement> Parse(const std::string& sql) const;
  // The same for a view's query, which is parsed once for many refreshes.
  dd::unique_ptr<dd::SQLStatement> Parse(const ViewDefinition& view);
  dd::unique_ptr<dd::QueryResult> Submit(dd::unique_ptr<dd::SQLStatement> statement,
                                         const Parameters& parameters = {});
  // Runs a submitted statement to its end.
  void Complete(dd::QueryResult& result) const;
  // The next rows of a query, or null at its end.
  dd::unique_ptr<dd::DataChunk> Fetch(dd::QueryResultStream<>& stream) const;
  // For statements with no rows of interest.
  void Run(const std::string& sql);
  void ForEachChunk(dd::unique_ptr<dd::QueryResult> query,
                    const std::function<void(dd::DataChunk&)>& visit) const;
  // Gives `work` the DuckDB transaction that binding needs.
  void WithCatalog(const std::function<void()>& work) const;

 private:
  template <typename Query>
  dd::QueryResultState Step(Query& query) const;

  Engine& engine_;
  dd::Connection connection_;
  std::unique_ptr<EntryCache> entries_;
  Transaction* transaction_ = nullptr;
  Monitor* monitor_ = nullptr;
  Access access_;
  StatementState statement_;
  StoredNames stored_names_;
  std::map<std::string, ArrowSource> arrow_sources_;
  OptionMap settings_in_use_;
  std::map<int64_t, dd::unique_ptr<dd::SQLStatement>> parsed_views_;  // By definition.
};

}  // namespace upwell::sql
