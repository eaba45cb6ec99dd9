#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <thread>

namespace upwell {

// Lets long work be stopped. The work calls Check() often, from any of its threads.
class Monitor {
 public:
  // How long work may block between checks.
  static constexpr std::chrono::milliseconds kCheckInterval{20};

  // Starts a new piece of work. `poll` is called now and then on this thread, and stops the work by
  // returning false.
  void Start(std::function<bool()> poll);
  void PollOnThisThread() { polling_thread_ = std::this_thread::get_id(); }
  // Async-signal-safe.
  void Cancel() { canceled_ = true; }

  bool ShouldStop();
  // Throws InterruptedError if the work should stop.
  void Check();
  // Waits a moment, for loops that watch other processes.
  void Pause();

 private:
  std::atomic<bool> canceled_ = false;
  std::function<bool()> poll_;
  std::thread::id polling_thread_;
  std::chrono::steady_clock::time_point next_poll_;
};

}  // namespace upwell
