#include "storage/cache.h"

namespace upwell {
namespace {

constexpr int64_t kEntryOverheadBytes = 512;

}  // namespace

void Cache::SetCapacity(int64_t bytes) {
  std::scoped_lock lock(mutex_);
  capacity_ = bytes;
  Shrink();
}

std::shared_ptr<void> Cache::Find(const Key& key) {
  std::scoped_lock lock(mutex_);
  auto found = entries_.find(key);
  if (found == entries_.end()) return nullptr;
  auto entry = found->second;
  std::shared_ptr<void> value = entry->value;
  entry->was_used = entry->is_protected;
  if (!entry->is_protected) {
    protected_.splice(protected_.begin(), probation_, entry);
    entry->is_protected = true;
    protected_bytes_ += entry->bytes;
    Shrink();
  }
  return value;
}

bool Cache::Contains(const Key& key) {
  std::scoped_lock lock(mutex_);
  return entries_.contains(key);
}

void Cache::Insert(const Key& key, std::shared_ptr<void> value, int64_t bytes) {
  bytes += kEntryOverheadBytes;
  std::scoped_lock lock(mutex_);
  if (bytes > capacity_ || entries_.contains(key)) return;
  probation_.push_front({key, std::move(value), bytes, false});
  entries_.emplace(key, probation_.begin());
  total_bytes_ += bytes;
  Shrink();
}

void Cache::Shrink() {
  while (protected_bytes_ > capacity_ - capacity_ / 5) {
    if (std::exchange(protected_.back().was_used, false)) {
      protected_.splice(protected_.begin(), protected_, std::prev(protected_.end()));
      continue;
    }
    protected_.back().is_protected = false;
    protected_bytes_ -= protected_.back().bytes;
    probation_.splice(probation_.begin(), protected_, std::prev(protected_.end()));
  }
  while (total_bytes_ > capacity_) {
    total_bytes_ -= probation_.back().bytes;
    entries_.erase(probation_.back().key);
    probation_.pop_back();
  }
}

}  // namespace upwell
