#pragma once

#include "sql/incremental/stage.h"

namespace upwell::sql::incremental {

// Divides a query into stages, each after those that it reads. The last gives `outputs`. Throws
// Unmaintainable.
std::vector<std::unique_ptr<Stage>> DivideIntoStages(dd::ClientContext& context,
                                                     const RelationPtr& query,
                                                     const Columns& outputs, uint64_t seed);

}  // namespace upwell::sql::incremental
