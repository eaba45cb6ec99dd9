#include "storage/read_ahead.h"

#include <algorithm>

namespace upwell {
namespace {

using std::chrono::steady_clock;

// Reading through a gap of this size takes less time than another request to S3.
constexpr uint64_t kMaxGapBytes = 512 << 10;
constexpr uint64_t kMaxRequestBytes = 8 << 20;
constexpr uint64_t kMaxHeldBytes = 256 << 20;
// Small chunks share their bytes, so a request that seems read may be wanted again.
constexpr uint64_t kMaxReadBytes = 16 << 20;
constexpr size_t kMaxRequests = 1024;
// What a query asked for and never read makes room after this long.
constexpr std::chrono::seconds kAbandonedAfter{5};

}  // namespace

void ReadAhead::Start(const std::string& path, std::vector<Range> ranges,
                      const std::function<Arrival(Range)>& fetch) {
  std::ranges::sort(ranges, {}, &Range::offset);
  std::scoped_lock lock(mutex_);
  auto now = steady_clock::now();
  Forget();
  std::vector<Request> merged;
  for (Range range : ranges) {
    if (Find(path, range) != requests_.end()) continue;
    if (merged.empty() || range.offset > merged.back().range.end() + kMaxGapBytes ||
        range.end() > merged.back().range.offset + kMaxRequestBytes) {
      merged.push_back({path, {range.offset, 0}, 0, now});
    }
    Range& whole = merged.back().range;
    uint64_t end = std::max(whole.end(), range.end());
    merged.back().unread_bytes += std::min(range.bytes, end - whole.end());
    whole.bytes = end - whole.offset;
  }
  uint64_t held = 0;
  for (const Request& request : requests_) held += request.range.bytes;
  for (Request& request : merged) {
    held += request.range.bytes;
    if (held > kMaxHeldBytes || requests_.size() >= kMaxRequests) return;
    request.arrival = fetch(request.range);
    requests_.push_front(std::move(request));
  }
}

bool ReadAhead::Take(const std::string& path, uint64_t offset, std::span<uint8_t> bytes) {
  std::unique_lock lock(mutex_);
  Forget();
  auto request = Find(path, {offset, bytes.size()});
  if (request == requests_.end()) return false;
  Arrival arrival = request->arrival;
  uint64_t skipped = offset - request->range.offset;
  request->used_at = steady_clock::now();
  request->unread_bytes -= std::min<uint64_t>(request->unread_bytes, bytes.size());
  lock.unlock();

  const arrow::Result<std::shared_ptr<arrow::Buffer>>& fetched = arrival.result();
  if (!fetched.ok() || static_cast<uint64_t>((*fetched)->size()) < skipped + bytes.size()) {
    return false;
  }
  std::copy_n((*fetched)->data() + skipped, bytes.size(), bytes.data());
  return true;
}

void ReadAhead::Forget() {
  auto long_ago = steady_clock::now() - kAbandonedAfter;
  uint64_t read_bytes = 0;
  requests_.remove_if([&](const Request& request) {
    if (request.unread_bytes == 0) read_bytes += std::max(request.range.bytes, kMaxGapBytes);
    return (request.unread_bytes == 0 && read_bytes > kMaxReadBytes) ||
           (request.used_at < long_ago && request.arrival.is_finished());
  });
}

std::list<ReadAhead::Request>::iterator ReadAhead::Find(const std::string& path, Range range) {
  return std::ranges::find_if(requests_, [&](const Request& request) {
    return request.range.offset <= range.offset && range.end() <= request.range.end() &&
           request.path == path;
  });
}

}  // namespace upwell
