#include "upwell/clock.h"

namespace upwell {
namespace {

class SystemClock : public Clock {
 public:
  Instant Now() const override {
    return std::chrono::time_point_cast<Duration>(std::chrono::system_clock::now());
  }
};

}  // namespace

std::shared_ptr<Clock> Clock::System() { return std::make_shared<SystemClock>(); }

}  // namespace upwell
