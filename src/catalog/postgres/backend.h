#pragma once

#include <functional>
#include <memory>
#include <string>

#include "catalog/backend.h"
#include "catalog/postgres/server.h"

namespace upwell::postgres_catalog {

std::unique_ptr<Backend> Open(const std::string& url);

// Its parts, each in a file of its own.
std::unique_ptr<SqlConnection> Connect(std::shared_ptr<Server> server);
std::shared_ptr<Presence> TakeLease(std::shared_ptr<Server> server);
std::shared_ptr<void> Listen(std::shared_ptr<Server> server, std::function<void()> on_change);

}  // namespace upwell::postgres_catalog
