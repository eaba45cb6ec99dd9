#pragma once

// What runs on the workers of a cluster. It needs the database's data files, and not its catalog.
// The bytes that pass are private to one release of Upwell.

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace arrow {
class RecordBatch;
}

namespace upwell {

// Computes units of one column's refresh for another process. Use it from one thread at a time.
class RemoteWorker {
 public:
  // The arguments are as in Options.
  RemoteWorker(std::string python_executable, std::vector<std::string> python_path);
  RemoteWorker(const RemoteWorker&) = delete;
  RemoteWorker& operator=(const RemoteWorker&) = delete;
  ~RemoteWorker();

  // An error goes into the answer.
  std::string Answer(std::string_view request);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The rows of one of the parts from Connection::SplitTable.
std::vector<std::shared_ptr<arrow::RecordBatch>> ReadTablePart(std::string_view description);

}  // namespace upwell
