#pragma once

#include <unistd.h>

#include <memory>
#include <string>

#include "derived/remote/ray_driver.h"
#include "derived/remote/units.h"

namespace upwell {

// A worker on Ray, as the coordinator sees it. It ends with this object. Calls throw WorkerLost if
// it has gone, or else the fault that it reports.
class RayWorker {
 public:
  RayWorker(std::unique_ptr<Channel> channel, FileSystem& files)
      : channel_(std::move(channel)), files_(files) {}
  RayWorker(const RayWorker&) = delete;
  RayWorker& operator=(const RayWorker&) = delete;
  ~RayWorker();

  UnitReply Ask(const UnitRequest& request, Monitor& monitor);
  uint32_t batch_rows() const { return batch_rows_; }

 private:
  void RequireVisible(const DataFile& file);

  std::unique_ptr<Channel> channel_;
  FileSystem& files_;
  const pid_t parent_ = getpid();
  uint32_t batch_rows_ = 1;
  bool shares_storage_ = false;
};

}  // namespace upwell
