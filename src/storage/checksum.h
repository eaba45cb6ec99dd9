#pragma once

#include <cstdint>
#include <span>

namespace upwell {

// A data file has a checksum for each block of this size, so that any part can be read alone.
inline constexpr uint64_t kBlockBytes = 8 << 10;

uint64_t Checksum(std::span<const uint8_t> bytes);
// For Checksum() alone.
uint64_t ChecksumWithAvx2(const uint8_t* bytes, size_t size);

}  // namespace upwell
