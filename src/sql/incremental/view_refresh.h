#pragma once

#include <string>
#include <vector>

#include "derived/evaluator.h"
#include "sql/client.h"

namespace upwell::sql {

inline constexpr const char* kFullWasAskedFor = "full = true was asked for";

// Makes the view's rows equal to its query. Its columns keep their names and take on the types that
// the query gives now. `why_full`, unless empty, is the reason to compute them all afresh.
ViewOutcome RefreshView(Engine& engine, Transaction& transaction, const Object& view,
                        Operation operation, const std::string& why_full, Monitor& monitor);

// What a refresh would do now, as steps and their details.
std::vector<std::pair<std::string, std::string>> ExplainRefresh(Client& client, const Object& view,
                                                                const std::string& why_full);

// Throws if the view is to be incremental and its query cannot be.
void RequireMaintainable(Client& client, const Object& view);

}  // namespace upwell::sql
