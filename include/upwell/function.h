#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace upwell {

// A Python function, as the Python package describes it. docs/functions.md gives the protocol by
// which a worker process runs it.
struct FunctionSpec {
  std::string name;
  // As SQL spells them. An empty parameter type accepts any.
  std::vector<std::string> parameter_types;
  std::string return_type;
  // What a worker loads. Upwell itself never looks inside.
  std::string code;
  // Equal for two registrations exactly when they are the same version.
  std::string fingerprint;
  // Within these limits, the size of a batch adapts to the function's speed. Zero means none.
  int64_t min_batch_rows = 0;
  int64_t max_batch_rows = 0;
  int64_t max_workers = 0;
  // What each worker reserves of a Ray cluster.
  double cpus = 1;
  double gpus = 0;
  // How many of the last parameters a call may leave out.
  int64_t optional_parameters = 0;
};

}  // namespace upwell
