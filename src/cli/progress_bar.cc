#include "cli/progress_bar.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <string>

#include "cli/console.h"
#include "cli/interrupt.h"
#include "cli/text.h"

namespace upwell::cli {
namespace {

// A bar that would be gone at once is only a flicker.
constexpr std::chrono::milliseconds kDelay{300};
constexpr size_t kBarWidth = 24;
constexpr const char* kEraseToEnd = "\x1b[K";

std::string Bar(double fraction) {
  fraction = std::clamp(fraction, 0.0, 1.0);
  const auto filled = static_cast<size_t>(fraction * kBarWidth);
  return Repeat("█", filled) + Repeat("░", kBarWidth - filled) + " " +
         std::to_string(static_cast<int>(fraction * 100)) + "%";
}

std::string DescribeRate(double rows_per_second) {
  if (rows_per_second >= 1) return FormatCount(std::llround(rows_per_second), "row") + "/s";
  return FormatElapsed(std::chrono::duration<double>(1 / rows_per_second)) + "/row";
}

std::string DescribeTimeLeft(double seconds) {
  const auto whole = static_cast<int64_t>(std::ceil(seconds));
  const int64_t minutes = whole / 60;
  if (minutes < 2) return std::to_string(whole) + " s left";
  if (minutes < 60) return std::to_string(minutes) + " min left";
  return std::to_string(minutes / 60) + " h " + std::to_string(minutes % 60) + " min left";
}

// The most useful parts come first, since a narrow terminal cuts off the rest.
std::string Describe(const Job& job) {
  std::string text = "job " + std::to_string(job.id) + ", ";
  const Instant now = Clock::System()->Now();
  if (const auto seconds = job.SecondsLeft(now)) text += DescribeTimeLeft(*seconds) + ", ";
  if (const auto rate = job.RowsPerSecond(now)) text += DescribeRate(*rate) + ", ";
  if (job.rows_total > 0) {
    text += FormatNumber(job.rows_done) + " of " + FormatCount(job.rows_total, "row") + ", ";
  }
  return text + job.table_name + (job.column_name ? "." + *job.column_name : "");
}

}  // namespace

ProgressBar::ProgressBar(Connection& connection)
    : connection_(connection), may_draw_(IsTerminal(stderr)) {
  connection_.SetProgressHandler([this](const Progress& progress) {
    if (may_draw_ && Elapsed() > kDelay) Draw(progress);
    // Catches a Ctrl-C that came just before the statement began.
    return !WasInterrupted();
  });
}

ProgressBar::~ProgressBar() {
  Hide();
  connection_.SetProgressHandler(nullptr);
}

std::chrono::duration<double> ProgressBar::Elapsed() const {
  return std::chrono::steady_clock::now() - started_at_;
}

void ProgressBar::Hide() {
  if (is_drawn_) std::fprintf(stderr, "\r%s", kEraseToEnd);
  is_drawn_ = may_draw_ = false;
}

void ProgressBar::Draw(const Progress& progress) {
  std::string line = progress.fraction ? Bar(*progress.fraction) : "Running";
  line += "  " + FormatElapsed(Elapsed());
  if (progress.job) line += "  " + Escape(Describe(*progress.job));
  std::fprintf(stderr, "\r%s%s", Elide(line, TerminalWidth(stderr) - 1).c_str(), kEraseToEnd);
  is_drawn_ = true;
}

}  // namespace upwell::cli
