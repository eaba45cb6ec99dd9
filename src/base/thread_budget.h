#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <functional>

namespace upwell {

// Spreads loops over threads without ever running more helpers than the `threads` setting allows.
// Threads last only as long as a loop, so none is idle and none is missing after a fork.
class ThreadBudget {
 public:
  void SetLimit(int threads) { limit_ = threads; }
  int limit() const { return limit_; }
  // The threads that a loop begun now would have, the caller's included.
  int available() const { return std::max(1, limit_ - helpers_); }

  // Calls `step` for each index below `count`, on the caller's thread and any spare ones. Loops may
  // nest. The first exception ends the loop and is thrown again here.
  void ForEach(size_t count, const std::function<void(size_t)>& step);

 private:
  std::atomic<int> limit_ = 1;
  std::atomic<int> helpers_ = 0;
};

}  // namespace upwell
