#include "storage/checksum.h"

#define XXH_INLINE_ALL
#include <arrow/vendored/xxhash.h>

namespace upwell {

struct Checksum::State {
  XXH3_state_t hash;
};

Checksum::Checksum() : state_(std::make_unique<State>()) { XXH3_64bits_reset(&state_->hash); }

Checksum::~Checksum() = default;

void Checksum::Add(std::span<const uint8_t> bytes) {
  XXH3_64bits_update(&state_->hash, bytes.data(), bytes.size());
}

uint64_t Checksum::Take() {
  uint64_t value = XXH3_64bits_digest(&state_->hash);
  XXH3_64bits_reset(&state_->hash);
  return value;
}

}  // namespace upwell
