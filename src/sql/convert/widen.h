#pragma once

#include <string>

#include "storage/arrays.h"

namespace upwell::sql {

class Engine;

// Casts values that were stored under a column's earlier SQL type to a later one.
ArrayPtr Widen(Engine& engine, const ArrayPtr& values, const std::string& from,
               const std::string& to);

}  // namespace upwell::sql
