#include "base/thread_budget.h"

#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace upwell {

void ThreadBudget::ForEach(size_t count, const std::function<void(size_t)>& step) {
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

  std::vector<std::jthread> helpers;
  while (helpers.size() + 1 < count) {
    if (++helpers_ >= limit_) {
      --helpers_;
      break;
    }
    try {
      helpers.emplace_back([&] {
        work();
        --helpers_;
      });
    } catch (const std::system_error&) {
      --helpers_;
      break;
    }
  }
  work();
  helpers.clear();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace upwell
