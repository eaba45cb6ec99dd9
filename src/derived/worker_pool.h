#pragma once

#include <condition_variable>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "derived/batch_sizer.h"
#include "derived/evaluator.h"
#include "derived/function_definition.h"
#include "derived/worker.h"

namespace upwell {

// A function to call on some rows, in the Arrow types that Python sees.
struct WorkerCall {
  const FunctionSpec& function;
  TypePtr result_type;
  std::shared_ptr<arrow::RecordBatch> arguments;
  std::optional<Duration> row_timeout;
  Monitor& monitor;
};

struct WorkerResults {
  std::vector<ArrayPtr> parts;  // NULL for the rows that failed.
  Failures failures;
};

// Runs Python functions in processes that it keeps warm. Thread-safe.
class WorkerPool {
 public:
  WorkerPool(Store& store, std::string python, const std::vector<std::string>& module_folders);

  // Throws JobFailedError if the function cannot be loaded.
  WorkerResults Call(const WorkerCall& call);
  // How many rows are best given to Call() at present.
  uint32_t BatchRows(const FunctionSpec& function);

 private:
  struct Usage {
    BatchSizer sizer;
    int64_t busy_workers = 0;
    int64_t failed_loads = 0;
    std::string load_error;
  };
  struct Idle {
    std::string fingerprint;
    std::unique_ptr<Worker> worker;
  };
  class Lease;

  Usage& UsageOf(const FunctionSpec& function);
  std::unique_ptr<Worker> Load(const WorkerCall& call);
  [[noreturn]] void FailToLoad(const FunctionSpec& function, const std::string& reason);
  // Adds to the results, or else returns how the worker was lost.
  std::optional<std::string> TryRows(const WorkerCall& call, int64_t begin, int64_t rows,
                                     WorkerResults& results);
  Worker::Frame Exchange(const WorkerCall& call, const arrow::RecordBatch& arguments);

  Store& store_;
  std::vector<std::string> command_;
  std::mutex mutex_;
  std::condition_variable worker_freed_;
  std::map<std::string, Usage> usage_;
  std::list<Idle> idle_;  // The last used first.
};

}  // namespace upwell
