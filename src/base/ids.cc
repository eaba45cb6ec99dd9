#include "base/ids.h"

#include <unistd.h>

#include "upwell/error.h"

namespace upwell {

int64_t RandomNumber() {
  uint64_t bits = 0;
  if (getentropy(&bits, sizeof bits) != 0) throw StorageError("The system has no randomness.");
  return static_cast<int64_t>(bits >> 3U | 1U);
}

}  // namespace upwell
