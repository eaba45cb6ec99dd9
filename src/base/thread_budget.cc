#include "base/thread_budget.h"

#include <exception>
#include <future>
#include <mutex>
#include <system_error>
#include <vector>

namespace upwell {

void ThreadBudget::ForEach(size_t count, const std::function<void(size_t)>& step,
                           const std::function<void()>& while_waiting) {
  std::atomic<size_t> next = 0;
  std::once_flag first_failure;
  std::exception_ptr failure;
  auto work = [&] {
    try {
      for (size_t index = next++; index < count; index = next++) step(index);
    } catch (...) {
      next = count;
      std::call_once(first_failure, [&] { failure = std::current_exception(); });
    }
  };

  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < count) {
    if (++helpers_ >= limit_) {
      --helpers_;
      break;
    }
    try {
      helpers.push_back(std::async(std::launch::async, [&] {
        work();
        --helpers_;
      }));
    } catch (const std::system_error&) {
      --helpers_;
      break;
    }
  }
  work();
  for (std::future<void>& helper : helpers) {
    while (helper.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) {
      if (while_waiting) while_waiting();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace upwell
