#pragma once

// docs/reference.md lists these for users.

#include <cstdint>
#include <string_view>

#include "base/text.h"
#include "upwell/error.h"

namespace upwell {

inline constexpr uint64_t kMaxNameBytes = 1024;
inline constexpr uint64_t kMaxColumns = 10'000;
// Arrow refuses to read a type that is nested 64 deep, and Parquet counts a list as two.
inline constexpr uint64_t kMaxTypeDepth = 30;
// A Parquet page holds under 2 GiB.
inline constexpr uint64_t kMaxValueBytes = 1 << 30;

inline void RequireWithin(uint64_t limit, uint64_t amount, std::string_view what) {
  if (amount > limit)
    throw LimitError(Concat("The limit on ", what, " is ", limit, ", and this has ", amount, "."));
}

}  // namespace upwell
