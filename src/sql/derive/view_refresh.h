#pragma once

#include "derived/evaluator.h"
#include "sql/client.h"

namespace upwell::sql {

// Replaces the view's rows with those of its query. Its columns keep their names and take on the
// types that the query gives now.
ViewOutcome RefreshInFull(Engine& engine, Transaction& transaction, const Object& view,
                          Operation operation, Monitor& monitor);

}  // namespace upwell::sql
