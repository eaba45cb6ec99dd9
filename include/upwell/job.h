#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "upwell/clock.h"

namespace upwell {

// One row of upwell.jobs, as it stood when it was read.
struct Job {
  int64_t id = 0;
  std::string kind;
  std::string table_name;
  std::optional<std::string> column_name;
  std::string started_by;
  std::string state;
  std::string mode;
  std::string reason;
  int64_t rows_done = 0;
  int64_t rows_failed = 0;
  int64_t rows_total = 0;
  std::string error;
  std::optional<int64_t> version;
  Instant created_at;
  std::optional<Instant> started_at;
  std::optional<Instant> finished_at;

  // Of the rows published by `now`. Nothing until there are some.
  std::optional<double> RowsPerSecond(Instant now) const;
  std::optional<double> SecondsLeft(Instant now) const;
};

struct Progress {
  std::optional<double> fraction;  // From 0 to 1, if it is known.
  std::optional<Job> job;          // The job that the statement runs or waits for, if any.
};

// Called about 20 times a second, on the thread that made the call, while a statement or a wait
// takes longer than that. Returning false stops it with InterruptedError. It must not throw or use
// the connection.
using ProgressHandler = std::function<bool(const Progress&)>;

}  // namespace upwell
