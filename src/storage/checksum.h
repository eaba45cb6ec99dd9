#pragma once

#include <cstdint>
#include <memory>
#include <span>

namespace upwell {

// XXH3 of all the bytes added.
class Checksum {
 public:
  Checksum();
  ~Checksum();

  void Add(std::span<const uint8_t> bytes);
  // Starts again from nothing.
  uint64_t Take();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace upwell
