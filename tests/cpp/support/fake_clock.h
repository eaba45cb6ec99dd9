#pragma once

#include <atomic>
#include <chrono>

#include "upwell/clock.h"

namespace upwell::test {

// Stands at midnight UTC on 2030-01-01 until it is moved.
class FakeClock final : public Clock {
 public:
  Instant Now() const override { return kStart + Duration(elapsed_micros_.load()); }
  void Advance(Duration duration) { elapsed_micros_ += duration.count(); }

 private:
  static constexpr Instant kStart = std::chrono::sys_days(std::chrono::year(2030) / 1 / 1);

  std::atomic<Duration::rep> elapsed_micros_ = 0;
};

}  // namespace upwell::test
