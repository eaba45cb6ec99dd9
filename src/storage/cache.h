#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "base/ids.h"

namespace upwell {

// Decoded parts of immutable files, within a bound. An entry starts on probation and is protected
// once it is used again, so one pass over a large table evicts only other such entries.
class Cache {
 public:
  struct Key {
    FileId file;
    uint32_t column;
    uint32_t group;
    bool operator==(const Key&) const = default;
  };

  void SetCapacity(int64_t bytes);
  std::shared_ptr<void> Find(const Key& key);
  // This does not count as a use.
  bool Contains(const Key& key);
  void Insert(const Key& key, std::shared_ptr<void> value, int64_t bytes);
  // For what must outlast the scan that follows.
  void InsertProtected(const Key& key, std::shared_ptr<void> value, int64_t bytes) {
    Insert(key, std::move(value), bytes);
    Find(key);
  }

 private:
  struct Entry {
    Key key;
    std::shared_ptr<void> value;
    int64_t bytes;
    bool is_protected;
    // Earns it another turn at the end of its list, which is cheaper than moving it at each use.
    bool was_used = false;
  };
  struct KeyHash {
    size_t operator()(const Key& key) const {
      return static_cast<size_t>(key.file) + size_t{key.column} * 0x9E3779B1U + key.group;
    }
  };

  void Shrink();

  std::mutex mutex_;
  int64_t capacity_ = 0;
  int64_t total_bytes_ = 0;
  int64_t protected_bytes_ = 0;
  std::list<Entry> probation_;  // Most recent first.
  std::list<Entry> protected_;
  std::unordered_map<Key, std::list<Entry>::iterator, KeyHash> entries_;
};

}  // namespace upwell
