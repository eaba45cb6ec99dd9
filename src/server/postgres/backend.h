#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "server/postgres/prepared.h"
#include "server/postgres/rows.h"
#include "server/postgres/settings.h"
#include "upwell/database.h"

namespace upwell::server::postgres {

// A statement with its parameters, and once it has started, its rows.
struct Portal {
  PreparedPtr prepared;
  Parameters parameters;
  Formats formats;
  bool is_held = false;  // It outlives its transaction.

  bool has_started = false;
  std::string command;  // Empty for an empty statement.
  std::optional<int64_t> rows_changed;
  std::shared_ptr<Rows> rows;  // A FETCH shares those of its cursor.
  int64_t rows_allowed = INT64_MAX;
};
using PortalPtr = std::shared_ptr<Portal>;

// The state of one client's session: its connection, settings, prepared statements and portals. It
// does no I/O. Failures throw upwell::Error.
class Backend {
 public:
  Backend(Database& database, Connection connection, request::Startup startup);

  const Connection& connection() const { return connection_; }
  Settings& settings() { return settings_; }
  // Applies the startup message. Returns a notice for the client, if there is one.
  std::optional<std::string> Configure();

  void AddStatement(const std::string& name, PreparedPtr prepared);
  void AddPortal(const std::string& name, PortalPtr portal);
  PreparedPtr FindStatement(const std::string& name) const;
  PortalPtr FindPortal(const std::string& name) const;
  void Close(const request::Close& target);

  // Settles the types of its parameters too.
  Fields Describe(Prepared& prepared);
  void Start(Portal& portal);

  // Makes the statements until EndBatch atomic.
  void BeginBatch();
  void EndBatch();
  // For each error that the client is told of.
  void Fail();

 private:
  // The connection runs one query at a time, so this first sets aside the rows of any other.
  Connection& FreeConnection();
  void Run(Portal& portal, const std::string& sql);
  std::string SqlOf(const PostgresStatement& statement) const;
  void Declare(const Portal& declaration);
  std::shared_ptr<Rows> RowsOfCursor(const std::string& name);
  void Discard();
  void ClosePortals();
  void KeepWorkspace();
  void ReadTimeZone();

  Database& database_;
  Connection connection_;
  request::Startup startup_;
  std::string workspace_;  // The one that the client named, unless it is in home.
  Settings settings_;
  std::map<std::string, PreparedPtr> statements_;
  std::map<std::string, PortalPtr> portals_;
  bool is_in_batch_ = false;
};

}  // namespace upwell::server::postgres
