#pragma once

#include <arrow/buffer.h>
#include <arrow/util/future.h>

#include <chrono>
#include <functional>
#include <list>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "storage/file_system.h"

namespace upwell {

// Bytes that are on their way from remote storage, or have come and not been read yet. Neighbouring
// ranges share a request. Bounded, and thread-safe.
class ReadAhead {
 public:
  using Range = FileSystem::Range;
  using Arrival = arrow::Future<std::shared_ptr<arrow::Buffer>>;

  // Calls `fetch` for the ranges that are not on their way already, as far as there is room.
  void Start(const std::string& path, std::vector<Range> ranges,
             const std::function<Arrival(Range)>& fetch);
  // Waits for the bytes. False if nobody asked for them, or their request failed.
  bool Take(const std::string& path, uint64_t offset, std::span<uint8_t> bytes);

 private:
  struct Request {
    std::string path;
    Range range;
    uint64_t unread_bytes = 0;
    std::chrono::steady_clock::time_point used_at;
    Arrival arrival;
  };

  void Forget();
  std::list<Request>::iterator Find(const std::string& path, Range range);

  std::mutex mutex_;
  std::list<Request> requests_;  // Newest first.
};

}  // namespace upwell
