#include "upwell/job.h"

namespace upwell {

std::optional<double> Job::RowsPerSecond(Instant now) const {
  if (!started_at || rows_done + rows_failed == 0) return std::nullopt;
  std::chrono::duration<double> elapsed = finished_at.value_or(now) - *started_at;
  if (elapsed.count() <= 0) return std::nullopt;
  return static_cast<double>(rows_done + rows_failed) / elapsed.count();
}

std::optional<double> Job::SecondsLeft(Instant now) const {
  std::optional<double> rate = RowsPerSecond(now);
  if (!rate || finished_at) return std::nullopt;
  return static_cast<double>(rows_total - rows_done - rows_failed) / *rate;
}

}  // namespace upwell
