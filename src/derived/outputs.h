#pragma once

#include <optional>
#include <string>
#include <vector>

#include "catalog/job_records.h"
#include "table/transaction.h"

namespace upwell {

// A computed column or a materialized view, and how far it is from its inputs.
struct Output {
  JobTarget target;
  std::string table_name;
  std::optional<std::string> column_name;
  bool auto_refresh_enabled = false;
  std::optional<Duration> interval;

  // Whether it has work of its own to do, whatever the state of what it reads.
  bool is_behind = false;
  bool is_volatile = false;
  uint64_t pending_rows = 0;
  uint64_t ready_rows = 0;  // The pending rows whose inputs are not pending.
  uint64_t failed_rows = 0;
  // The outputs that it reads directly.
  std::vector<JobTarget> inputs;

  // A function that it calls, which this process may run only when asked.
  std::string untrusted_function;
  // It calls functions, and this process has not failed to load any.
  bool may_load_here = false;

  std::string Name() const { return column_name ? table_name + "." + *column_name : table_name; }
};

// Nothing if the target is gone.
std::optional<Output> DescribeOutput(Transaction& transaction, const JobTarget& target);

// A table's computed columns, or the view itself.
std::vector<JobTarget> TargetsOf(Transaction& transaction, const Object& table);
// The targets and all that they read, each after its inputs.
std::vector<Output> WithInputs(Transaction& transaction, const std::vector<JobTarget>& targets);
std::vector<Output> AllOutputs(Transaction& transaction);

}  // namespace upwell
