#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "derived/worker.h"
#include "upwell/options.h"

namespace upwell {

struct Resources {
  double cpus = 0;
  double gpus = 0;
};

// The Python process through which this one uses Ray, started when it is first needed. Ray ends the
// workers when it ends. Thread-safe. docs/ray.md gives the protocol.
class RayDriver {
 public:
  explicit RayDriver(const Options& options);

  // What each live node has, as of a moment ago.
  std::vector<Resources> Nodes(Monitor& monitor);
  // Has the next call of Nodes() ask again.
  void ForgetNodes();
  // Asks Ray for a worker, which lasts as long as the channel. Its first answer waits for it to
  // start.
  std::unique_ptr<Channel> StartWorker(Resources resources, Monitor& monitor);

 private:
  std::unique_ptr<Channel> Open(Monitor& monitor);

  const std::vector<std::string> command_;
  const std::function<std::string()> get_arguments_;

  std::mutex mutex_;
  std::unique_ptr<Worker> process_;
  std::string arguments_;  // What the process gave to ray.init().
  std::vector<Resources> nodes_;
  std::chrono::steady_clock::time_point nodes_expire_;
};

// For a fault of this process or its cluster, and of no row.
[[noreturn]] void FailToUseRay(const std::string& reason);

}  // namespace upwell
