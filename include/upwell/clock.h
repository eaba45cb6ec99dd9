#pragma once

#include <chrono>
#include <memory>

namespace upwell {

using Duration = std::chrono::microseconds;
using Instant = std::chrono::sys_time<Duration>;

// The time that pacing, leases and retention go by. Called from any thread.
class Clock {
 public:
  virtual ~Clock() = default;
  virtual Instant Now() const = 0;

  static std::shared_ptr<Clock> System();
};

}  // namespace upwell
