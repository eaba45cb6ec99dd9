#pragma once

#include <cstdint>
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
};

}  // namespace upwell
