#pragma once

#include <algorithm>
#include <cstdint>

namespace upwell {

// Finds a batch size at which a function runs at its best, yet returns often enough for its results
// to be published as they come.
class BatchSizer {
 public:
  // Zero means no limit.
  BatchSizer(int64_t min_rows, int64_t max_rows)
      : max_rows_(max_rows > 0 ? std::min(static_cast<double>(max_rows), kMaxRows) : kMaxRows),
        min_rows_(std::clamp(static_cast<double>(min_rows), 1.0, max_rows_)),
        rows_(min_rows_) {}

  uint32_t rows() const { return static_cast<uint32_t>(rows_); }
  double ExpectedSeconds(int64_t rows) const {
    return best_rate_ > 0 ? static_cast<double>(rows) / best_rate_ : 0;
  }

  void Observe(int64_t batch_rows, double seconds) {
    auto rows = static_cast<double>(batch_rows);
    double rate = rows / std::max(seconds, 1e-6);
    if (seconds < kTargetSeconds) {
      rows_ = std::max(rows_, std::min(rate * kTargetSeconds, rows * kMaxGrowth));
    } else if (rate > best_rate_ * kWorthwhileGain) {
      // Much of its time goes on each call, whatever the size.
      rows_ = std::max(rows_, 2 * rows);
    } else if (seconds > kSlowSeconds && rate < best_rate_ / 2) {
      rows_ = rate * kTargetSeconds;
      best_rate_ = 0;
    }
    rows_ = std::clamp(rows_, min_rows_, max_rows_);
    best_rate_ = std::max(best_rate_, rate);
  }

 private:
  static constexpr double kMaxRows = 1 << 20;
  static constexpr double kMaxGrowth = 8;
  static constexpr double kWorthwhileGain = 1.25;
  static constexpr double kTargetSeconds = 0.25;
  static constexpr double kSlowSeconds = 2;

  double max_rows_;
  double min_rows_;
  double rows_;
  double best_rate_ = 0;
};

}  // namespace upwell
