#pragma once

#include <memory>

#include "derived/evaluator.h"

namespace upwell::sql {

class Engine;

std::unique_ptr<Evaluator> MakeEvaluator(Engine& engine);

}  // namespace upwell::sql
