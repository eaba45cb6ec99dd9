#include "storage/checksum.h"

#define XXH_INLINE_ALL
#include <arrow/vendored/xxhash.h>

namespace upwell {

uint64_t Checksum(std::span<const uint8_t> bytes) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) return ChecksumWithAvx2(bytes.data(), bytes.size());
#endif
  return XXH3_64bits(bytes.data(), bytes.size());
}

}  // namespace upwell
