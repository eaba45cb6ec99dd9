#pragma once

#include <memory>
#include <span>
#include <string>
#include <unordered_map>

#include "catalog/postgres/libpq.h"
#include "catalog/postgres/server.h"
#include "catalog/sql_connection.h"

namespace upwell::postgres_catalog {

// One session on the server. After a StorageError, is_open() tells a refusal from a lost
// connection.
class Link {
 public:
  using RowHandler = SqlConnection::RowHandler;

  explicit Link(std::shared_ptr<Server> server) : server_(std::move(server)) {}

  bool is_open() const { return handle_ && Pq().PQstatus(handle_.get()) == CONNECTION_OK; }
  // Tries once.
  void Open();
  // Does nothing if it is open, and otherwise waits for a server that is restarting.
  void Reopen();

  // One statement in the catalog's dialect, which is SQLite's. Returns the rows that it changed.
  int64_t Run(const std::string& sql, std::span<const SqlParameter> arguments,
              const RowHandler& on_row);
  // Statements in PostgreSQL's dialect, in one round trip.
  void RunScript(const std::string& sql);

  int socket() const { return Pq().PQsocket(handle_.get()); }
  // Whether any notification has come. Does not wait.
  bool TakeNotifications();

 private:
  const std::string& Prepare(const std::string& sql, std::span<const Oid> types);
  int64_t Finish(int was_sent, const RowHandler& on_row);
  std::string LastError() const;
  [[noreturn]] void Fail(const std::string& reason) const;

  std::shared_ptr<Server> server_;
  std::unique_ptr<PGconn, void (*)(PGconn*)> handle_{nullptr, Pq().PQfinish};
  std::unordered_map<std::string, std::string> prepared_;  // Names, by SQL and argument types.
};

}  // namespace upwell::postgres_catalog
