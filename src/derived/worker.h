#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "derived/channel.h"

namespace upwell {

// The command that runs a module of the upwell package. Without `python`, it uses the one that the
// environment names, or else python3.
std::vector<std::string> PythonCommand(std::string python, const std::string& module,
                                       const std::vector<std::string>& arguments);

// A Python process, and the channel to it. It ends with this object, or with this process however
// that ends.
class Worker : public Channel {
 public:
  explicit Worker(std::vector<std::string> command);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() override;

  // Whether a worker that has nothing to do is still there.
  bool IsWaiting() const;

 private:
  bool HasExited() const override;
  std::string ExplainLoss(Monitor& monitor) override;
  // Returns the wait status.
  int Stop();

  End lifeline_;  // The worker exits when this closes.
  std::shared_ptr<void> mapping_;
  pid_t process_ = 0;
  pid_t parent_;
};

}  // namespace upwell
