#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "table/snapshot.h"

namespace upwell {

// The rows that one statement has acted on, within its address budget. Thread-safe.
class AddressSet {
 public:
  AddressSet(uint64_t budget_bytes, std::string statement, std::string table)
      : budget_bytes_(budget_bytes), statement_(std::move(statement)), table_(std::move(table)) {}

  // Returns one of the addresses that was added more than once, if there is any.
  std::optional<Address> Add(std::span<const Address> addresses);

  // For when no thread adds any more.
  uint64_t size() const { return size_; }
  std::map<size_t, Bitmap> ByFragment() const;

 private:
  std::optional<Address> AddToBlock(uint64_t block, const Indices& positions);

  uint64_t budget_bytes_;
  std::string statement_;
  std::string table_;
  std::mutex mutex_;
  std::map<uint64_t, Bitmap> blocks_;  // Of 2^16 addresses each, so that adding copies little.
  uint64_t size_ = 0;
  uint64_t bytes_ = 0;
};

}  // namespace upwell
