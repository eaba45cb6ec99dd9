// The same hash as in checksum.cc. xxHash picks its instructions as it is compiled.

#if defined(__x86_64__)

#include "storage/checksum.h"

#define XXH_INLINE_ALL
#include <arrow/vendored/xxhash.h>

namespace upwell {

uint64_t ChecksumWithAvx2(const uint8_t* bytes, size_t size) { return XXH3_64bits(bytes, size); }

}  // namespace upwell

#endif
