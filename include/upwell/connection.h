#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "upwell/clock.h"
#include "upwell/function.h"
#include "upwell/job.h"
#include "upwell/result.h"
#include "upwell/statement.h"
#include "upwell/table_parts.h"
#include "upwell/user.h"
#include "upwell/value.h"

namespace arrow {
class RecordBatchReader;
class Table;
}  // namespace arrow

namespace upwell {

namespace sql {
class Session;
}

struct TableInfo {
  std::string name;      // workspace.collection.table, as the system views show it.
  std::string sql_name;  // The same, quoted for use in a statement.
  bool is_view = false;
  int64_t version = 0;
};

// One session: a transaction, a current collection and registered data. Calls from several threads
// take turns. Every call throws upwell::Error on failure. Table names are read as SQL reads them.
class Connection {
 public:
  explicit Connection(std::shared_ptr<sql::Session> session);

  // Runs one statement, or several in turn, and returns the result of the last. Parameters need a
  // single statement. Outside BEGIN and COMMIT, a write is durable when this returns.
  Result Execute(std::string_view sql, const Parameters& parameters = {});
  // Runs one statement for each set of parameters, all in one transaction. Returns rows changed.
  int64_t ExecuteMany(std::string_view sql, const std::vector<Parameters>& parameter_sets);
  // Plans one statement and does not run it. The first parameters will have `parameter_types`,
  // where those are not empty.
  StatementInfo Describe(std::string_view sql,
                         const std::vector<std::string>& parameter_types = {});

  bool InTransaction() const;
  // A batch's own transaction counts as idle.
  TransactionState transaction_state() const;
  // The statements between these two share a transaction, like PostgreSQL's implicit one. An error
  // rolls it back, BEGIN makes it an ordinary one, and EndBatch commits it otherwise. A statement
  // that cannot run in a transaction, such as REFRESH, commits those before it.
  void BeginBatch();
  void EndBatch();
  // Treats a failure outside any call, such as one in reading a Result, as a statement's.
  void FailTransaction();

  // As of now. Nothing once the user has been dropped, when every statement is refused too.
  std::optional<User> CurrentUser() const;

  // Makes `data` readable by this connection's queries under `name`, without copying it.
  void Register(const std::string& name, std::shared_ptr<arrow::Table> data);
  void Unregister(const std::string& name);

  // These three read `data` once, as a stream. Append and Upsert match columns by name, convert
  // values wherever nothing is lost, and ignore computed columns with a notice.
  Result CreateTable(std::string_view table, std::shared_ptr<arrow::RecordBatchReader> data,
                     bool replace = false);
  Result Append(std::string_view table, std::shared_ptr<arrow::RecordBatchReader> data);
  Result Upsert(std::string_view table, std::shared_ptr<arrow::RecordBatchReader> data,
                const std::vector<std::string>& key_columns);

  // Reads CSV, JSON, JSON Lines or Parquet files, told apart by their endings, into `table` in one
  // commit, creating it if it is absent. `options` are those of DuckDB's reader, as in
  // "delim = ';', skip = 1".
  Result Import(std::string_view table, const std::vector<std::string>& files,
                std::string_view options = {});
  Result Export(std::string_view table, const std::string& file);

  // Stores the function in the current collection, and lets this process's scheduler run it.
  // Returns its version, which is the same as before if its fingerprint is.
  int64_t CreateFunction(const FunctionSpec& function);

  TableInfo DescribeTable(std::string_view table);
  // For an admin. With no `columns` it takes all. There are about `wanted_parts` parts: fewer of a
  // small table, and more where one would be large.
  TableParts SplitTable(std::string_view table, const std::vector<std::string>& columns,
                        int64_t wanted_parts);

  // Finds archived jobs too.
  Job GetJob(int64_t id);
  // Returns the job once it has succeeded. Throws JobFailedError if it ended otherwise.
  Job WaitForJob(int64_t id, std::optional<Duration> timeout = {});
  // Waits until a view, or a table's computed columns, reflect every write made before the call.
  void WaitUntilFresh(std::string_view table, std::optional<Duration> timeout = {});

  void SetProgressHandler(ProgressHandler handler);
  // Stops the running statement, if there is one. Safe from any thread and from a signal handler.
  void Interrupt();
  // Rolls back an open transaction. Later calls fail.
  void Close();

 private:
  std::shared_ptr<sql::Session> session_;
};

struct Script {
  struct Statement {
    std::string text;
    int line = 1;  // Where it starts in the script.
  };
  std::vector<Statement> statements;
  // False if the last statement has no semicolon yet, or a quote or comment is still open.
  bool is_complete = true;
};

Script SplitScript(std::string_view sql);
// Whether a statement of `sql` may set a password or create a secret, and so should not be stored.
bool MayHoldSecret(std::string_view sql);
std::string QuoteIdentifier(std::string_view name);
// Reads a name of one to three parts as SQL does, and quotes each part.
std::string QuoteTableName(std::string_view name);
std::string QuoteText(std::string_view text);

}  // namespace upwell
