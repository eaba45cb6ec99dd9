#pragma once

#include <string>

#include "sql/plan/walk.h"

namespace upwell::sql {

// The name of a function that makes the expression give other values for the same row, if any does.
inline std::string VolatileCallIn(const dd::Expression& expression) {
  std::string found;
  ForEachCall(expression, [&](const dd::BoundFunctionExpression& call) {
    const std::string& name = Text(call.Function().GetName());
    bool is_marked = call.Function().GetStability() != dd::FunctionStability::CONSISTENT;
    // DuckDB marks error() only to keep it from being folded. It fails to mark the age() of one
    // time, which counts up to today.
    if ((is_marked && name != "error") || (name == "age" && call.GetChildren().size() == 1))
      found = name;
  });
  return found;
}

}  // namespace upwell::sql
