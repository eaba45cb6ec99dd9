#pragma once

// Finding the rows to blame for an error that names none.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

namespace upwell {

// The rows in each of the parts in which a failed batch is tried again.
inline int64_t RetryPartRows(int64_t rows) {
  constexpr int64_t kParts = 8;
  return (rows + kParts - 1) / kParts;
}

// Calls `attempt(first, count)`, which returns a message if it fails, and then does the same for
// each part of what failed. Calls `blame(row, message)` for each row that fails alone. Every row
// is in one attempt that succeeds or is blamed, in order.
template <typename Attempt, typename Blame>
void TryDownToRows(int64_t first, int64_t count, const Attempt& attempt, const Blame& blame) {
  std::optional<std::string> failure = attempt(first, count);
  if (!failure) return;
  if (count == 1) return blame(first, std::move(*failure));
  int64_t step = RetryPartRows(count);
  for (int64_t done = 0; done < count; done += step) {
    TryDownToRows(first + done, std::min(step, count - done), attempt, blame);
  }
}

}  // namespace upwell
