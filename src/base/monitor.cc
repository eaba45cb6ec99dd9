#include "base/monitor.h"

#include "upwell/error.h"

namespace upwell {
namespace {

constexpr std::chrono::milliseconds kPollInterval{50};
constexpr std::chrono::milliseconds kPause{2};

}  // namespace

void Monitor::Start(std::function<bool()> poll) {
  canceled_ = false;
  poll_ = std::move(poll);
  polling_thread_ = std::this_thread::get_id();
  next_poll_ = std::chrono::steady_clock::now() + kPollInterval;
}

bool Monitor::ShouldStop() {
  if (!canceled_ && poll_ && std::this_thread::get_id() == polling_thread_) {
    auto now = std::chrono::steady_clock::now();
    if (now >= next_poll_) {
      next_poll_ = now + kPollInterval;
      if (!poll_()) canceled_ = true;
    }
  }
  return canceled_;
}

void Monitor::Check() {
  if (ShouldStop()) throw InterruptedError("The statement was interrupted.");
}

void Monitor::Pause() {
  Check();
  std::this_thread::sleep_for(kPause);
}

}  // namespace upwell
