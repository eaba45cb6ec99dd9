#pragma once

#include <optional>
#include <string>

#include "upwell/database.h"

namespace upwell::server {

// Removes UPWELL_ADMIN_PASSWORD from the environment, which workers inherit, and returns it.
// Call it before the database starts its threads.
std::optional<std::string> TakeAdminPassword();

// Gives `password` to the user admin. With none, and no admin yet, makes one up and prints it.
void SetUpAdmin(Database& database, const std::optional<std::string>& password);

}  // namespace upwell::server
