#include "upwell/connection.h"

#include "jobs/on_demand.h"
#include "sql/describe.h"
#include "sql/engine.h"
#include "sql/errors.h"
#include "sql/parse/names.h"
#include "sql/remote/table_parts.h"
#include "sql/session.h"
#include "sql/statements/functions.h"
#include "sql/statements/loading.h"
#include "sql/statements/many_rows.h"
#include "sql/statements/statements.h"

namespace upwell {
namespace {

using sql::ScopedStream;
using sql::Session;

sql::NameParts NameOf(std::string_view table) { return sql::ParseName(std::string(table)); }

// For calls that take turns with statements and return no rows.
template <typename Work>
void AsStatement(Session& session, const Work& work) {
  session.Statement([&] {
    work();
    return session.NoRows();
  });
}

}  // namespace

Connection::Connection(std::shared_ptr<Session> session) : session_(std::move(session)) {}

Result Connection::Execute(std::string_view sql, const Parameters& parameters) {
  std::vector<Script::Statement> statements;
  if (sql.find(';') != std::string_view::npos) statements = SplitScript(sql).statements;
  if (statements.empty()) statements.push_back({std::string(sql)});
  if (statements.size() > 1 && !parameters.values.empty())
    sql::Refuse("Parameters need a single statement.");
  sql::CursorPtr last;
  std::vector<std::string> notices;
  for (const Script::Statement& statement : statements) {
    if (last) {
      last->Skip();
      notices = last->notices().All();
    }
    last = session_->Statement([&] {
      for (const std::string& notice : notices) session_->Notice(notice);
      return session_->Run(statement.text, parameters);
    });
  }
  return Result(last);
}

int64_t Connection::ExecuteMany(std::string_view sql,
                                const std::vector<Parameters>& parameter_sets) {
  int64_t rows = 0;
  AsStatement(*session_,
              [&] { rows = sql::RunForEach(*session_, std::string(sql), parameter_sets); });
  return rows;
}

StatementInfo Connection::Describe(std::string_view sql,
                                   const std::vector<std::string>& parameter_types) {
  StatementInfo info;
  AsStatement(*session_,
              [&] { info = sql::DescribeStatement(*session_, std::string(sql), parameter_types); });
  return info;
}

bool Connection::InTransaction() const { return session_->InTransaction(); }

TransactionState Connection::transaction_state() const { return session_->transaction_state(); }

void Connection::BeginBatch() { session_->BeginBatch(); }

void Connection::EndBatch() { session_->EndBatch(); }

void Connection::FailTransaction() { session_->FailTransaction(); }

std::optional<User> Connection::CurrentUser() const { return session_->CurrentUser(); }

void Connection::Register(const std::string& name, std::shared_ptr<arrow::Table> data) {
  AsStatement(*session_, [&] {
    if (ObjectPtr holder = sql::FindRelation(session_->client(), {name})) {
      sql::Refuse("Cannot register data as ", name, ": the ", KindName(holder->kind),
                  " of that name would hide it.");
    }
    session_->client().arrow_sources()[Lower(name)] = {std::move(data), nullptr};
  });
}

int64_t Connection::CreateFunction(const FunctionSpec& function) {
  int64_t version = 0;
  AsStatement(*session_, [&] {
    version = sql::CreateFunction(session_->client(), function);
    session_->engine().WakeScheduler();
  });
  return version;
}

void Connection::Unregister(const std::string& name) {
  AsStatement(*session_, [&] { session_->client().arrow_sources().erase(Lower(name)); });
}

Result Connection::CreateTable(std::string_view table,
                               std::shared_ptr<arrow::RecordBatchReader> data, bool replace) {
  return Result(session_->Statement([&] {
    ScopedStream stream(*session_, std::move(data));
    return sql::CreateFrom(*session_, NameOf(table), ScopedStream::kName, replace);
  }));
}

Result Connection::Append(std::string_view table, std::shared_ptr<arrow::RecordBatchReader> data) {
  return Result(session_->Statement([&] {
    ScopedStream stream(*session_, std::move(data));
    return sql::AppendFrom(*session_, NameOf(table), ScopedStream::kName);
  }));
}

Result Connection::Upsert(std::string_view table, std::shared_ptr<arrow::RecordBatchReader> data,
                          const std::vector<std::string>& key_columns) {
  return Result(session_->Statement([&] {
    ScopedStream stream(*session_, std::move(data));
    return sql::UpsertFrom(*session_, NameOf(table), ScopedStream::kName, key_columns);
  }));
}

Result Connection::Import(std::string_view table, const std::vector<std::string>& files,
                          std::string_view options) {
  return Result(session_->Statement(
      [&] { return sql::ImportFiles(*session_, NameOf(table), files, std::string(options)); }));
}

Result Connection::Export(std::string_view table, const std::string& file) {
  return Result(
      session_->Statement([&] { return sql::ExportFile(*session_, NameOf(table), file); }));
}

TableInfo Connection::DescribeTable(std::string_view table) {
  TableInfo info;
  AsStatement(*session_, [&] {
    ObjectPtr object = sql::RequireRows(session_->client(), NameOf(table), Role::kReader);
    info = {object->name.ToString(), object->name.ToSql(),
            object->kind == ObjectKind::kMaterializedView,
            Number(session_->transaction().Table(object->id)->version)};
  });
  return info;
}

TableParts Connection::SplitTable(std::string_view table, const std::vector<std::string>& columns,
                                  int64_t wanted_parts) {
  TableParts parts;
  AsStatement(*session_,
              [&] { parts = sql::SplitTable(*session_, NameOf(table), columns, wanted_parts); });
  return parts;
}

Job Connection::GetJob(int64_t id) {
  Job job;
  AsStatement(*session_, [&] { job = sql::RequireJob(*session_, JobId{id}, Role::kReader); });
  return job;
}

Job Connection::WaitForJob(int64_t id, std::optional<Duration> timeout) {
  Job job;
  AsStatement(*session_, [&] {
    sql::RequireJob(*session_, JobId{id}, Role::kReader);
    session_->ReleaseSnapshot();
    session_->job_listener()(JobId{id});
    job = upwell::WaitForJob(session_->engine().runner().registry(), JobId{id}, timeout,
                             session_->monitor());
  });
  return job;
}

void Connection::WaitUntilFresh(std::string_view table, std::optional<Duration> timeout) {
  AsStatement(*session_, [&] {
    session_->RequireNoTransaction("Waiting for freshness");
    ObjectId id = sql::RequireRows(session_->client(), NameOf(table), Role::kReader)->id;
    session_->ReleaseSnapshot();
    upwell::WaitUntilFresh(session_->engine().store(), id, timeout, session_->monitor(),
                           session_->job_listener());
  });
}

void Connection::SetProgressHandler(ProgressHandler handler) {
  session_->SetProgressHandler(std::move(handler));
}

void Connection::Interrupt() { session_->Interrupt(); }

void Connection::Close() { session_->Close(); }

}  // namespace upwell
