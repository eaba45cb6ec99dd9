#pragma once

#include <string>
#include <vector>

#include "upwell/value.h"

namespace upwell {

// What a statement would take and give. Types are as SQL spells them.
struct StatementInfo {
  std::string command;  // As Result::command.
  // Empty where the statement does not settle it.
  std::vector<std::string> parameter_types;
  // Those of its Result, except that a count of rows changed is left out.
  std::vector<Column> columns;
};

enum class TransactionState { kIdle, kOpen, kFailed };

}  // namespace upwell
