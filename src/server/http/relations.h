#pragma once

#include <string>

#include "server/json.h"
#include "upwell/connection.h"

namespace upwell::server::http {

// An array with an object for each row.
Json Query(Connection& connection, const std::string& sql, const Parameters& parameters = {});

// The tables and views that the user may read.
Json ListRelations(Connection& connection);

struct Relation {
  Parameters parts;  // Its workspace, collection and name.
  std::string sql_name;
};

// `name` is as the system views show it: unquoted, with dots that may belong to a part.
Relation FindRelation(Connection& connection, const std::string& name);

}  // namespace upwell::server::http
