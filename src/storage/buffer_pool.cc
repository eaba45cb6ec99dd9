#include "storage/buffer_pool.h"

#include <arrow/memory_pool.h>
#include <pthread.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>

namespace upwell {
namespace {

constexpr int64_t kMinRecycledBytes = 32 << 10;
constexpr int64_t kMinHugePagedBytes = 256 << 10;
constexpr int64_t kMaxRecycledBytes = 32 << 20;
constexpr int64_t kMaxIdleBytes = 128 << 20;
// A table that grows leaves buffers behind in sizes that nothing asks for again.
constexpr std::chrono::seconds kMaxIdleTime{5};

using Clock = std::chrono::steady_clock;

bool IsRecycled(int64_t size, int64_t alignment) {
  return size >= kMinRecycledBytes && size <= kMaxRecycledBytes &&
         alignment == arrow::kDefaultBufferAlignment;
}

// Eight sizes to each doubling.
int64_t SizeClass(int64_t size) {
  auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(size)) / 8);
  return (size + step - 1) / step * step;
}

// Arrow's allocator gets fresh memory quickly, in huge pages. But it keeps some of each size for
// each thread, and a server has many threads.
arrow::MemoryPool& SourceFor(int64_t size) {
  return size < kMinHugePagedBytes ? *arrow::system_memory_pool() : *arrow::default_memory_pool();
}

// Its large blocks start on a page. Asked for Arrow's usual alignment, it pads a buffer into its
// next size of block, which is a quarter larger.
int64_t AlignmentFor(int64_t size) {
  return size < kMinHugePagedBytes ? arrow::kDefaultBufferAlignment : 4096;
}

class RecyclingPool : public arrow::ProxyMemoryPool {
 public:
  RecyclingPool() : arrow::ProxyMemoryPool(arrow::default_memory_pool()) {}

  arrow::Status Allocate(int64_t size, int64_t alignment, uint8_t** out) override {
    if (!IsRecycled(size, alignment)) return SourceFor(size).Allocate(size, alignment, out);
    size = SizeClass(size);
    if (std::scoped_lock lock(mutex_); !idle_[size].empty()) {
      *out = TakeIdle(size);
      return arrow::Status::OK();
    }
    return SourceFor(size).Allocate(size, AlignmentFor(size), out);
  }

  arrow::Status Reallocate(int64_t old_size, int64_t new_size, int64_t alignment,
                           uint8_t** buffer) override {
    if (IsRecycled(old_size, alignment) && IsRecycled(new_size, alignment) &&
        SizeClass(old_size) == SizeClass(new_size)) {
      return arrow::Status::OK();
    }
    uint8_t* moved = nullptr;
    ARROW_RETURN_NOT_OK(Allocate(new_size, alignment, &moved));
    std::memcpy(moved, *buffer, std::min(old_size, new_size));
    Free(std::exchange(*buffer, moved), old_size, alignment);
    return arrow::Status::OK();
  }

  void Free(uint8_t* buffer, int64_t size, int64_t alignment) override {
    if (!IsRecycled(size, alignment)) return SourceFor(size).Free(buffer, size, alignment);
    size = SizeClass(size);
    std::scoped_lock lock(mutex_);
    Clock::time_point now = Clock::now();
    idle_[size].push_back({buffer, now});
    idle_bytes_ += size;
    while (idle_bytes_ > kMaxIdleBytes || oldest_ < now - kMaxIdleTime) ReleaseOldestIfDue(now);
  }

  std::mutex& mutex() { return mutex_; }

 private:
  struct Idle {
    uint8_t* buffer;
    Clock::time_point freed_at;
  };

  // The most recently freed, which is the likeliest to be in the processor's cache.
  uint8_t* TakeIdle(int64_t size) {
    uint8_t* buffer = idle_[size].back().buffer;
    idle_[size].pop_back();
    idle_bytes_ -= size;
    return buffer;
  }

  void ReleaseOldestIfDue(Clock::time_point now) {
    auto& [size, buffers] = *std::ranges::min_element(idle_, {}, [](const auto& entry) {
      return entry.second.empty() ? Clock::time_point::max() : entry.second.front().freed_at;
    });
    oldest_ = buffers.front().freed_at;
    if (idle_bytes_ <= kMaxIdleBytes && oldest_ >= now - kMaxIdleTime) return;
    SourceFor(size).Free(buffers.front().buffer, size, AlignmentFor(size));
    buffers.pop_front();
    idle_bytes_ -= size;
  }

  std::mutex mutex_;
  std::map<int64_t, std::deque<Idle>> idle_;
  int64_t idle_bytes_ = 0;
  Clock::time_point oldest_;  // No idle buffer was freed before this.
};

}  // namespace

arrow::MemoryPool* BufferPool() {
  // Never destroyed, since arrays may outlive static destructors.
  static auto* pool = new RecyclingPool();
  // Or a child could inherit it locked, by a thread that it lacks.
  [[maybe_unused]] static const int kRegistered = pthread_atfork(
      [] { pool->mutex().lock(); }, [] { pool->mutex().unlock(); }, [] { pool->mutex().unlock(); });
  return pool;
}

}  // namespace upwell
