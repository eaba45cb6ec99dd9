#pragma once

#include <chrono>

#include "upwell/connection.h"

namespace upwell::cli {

// One statement's progress, on the last line of standard error if that is a terminal.
class ProgressBar {
 public:
  explicit ProgressBar(Connection& connection);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  std::chrono::duration<double> Elapsed() const;
  // Erases the bar for good, so that something else can be printed.
  void Hide();

 private:
  void Draw(const Progress& progress);

  Connection& connection_;
  std::chrono::steady_clock::time_point started_at_ = std::chrono::steady_clock::now();
  bool may_draw_;
  bool is_drawn_ = false;
};

}  // namespace upwell::cli
