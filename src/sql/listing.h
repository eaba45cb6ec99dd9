#pragma once

// Rows that Upwell makes itself, for system views and the results of its own statements.

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sql/duckdb.h"
#include "upwell/clock.h"

namespace upwell::sql {

// Empty text is NULL.
inline dd::Value Cell(const std::string& text) {
  return text.empty() ? dd::Value() : dd::Value(text);
}
inline dd::Value Cell(bool flag) { return dd::Value::BOOLEAN(flag); }
inline dd::Value Cell(int64_t number) { return dd::Value::BIGINT(number); }
inline dd::Value Cell(uint64_t number) { return Cell(static_cast<int64_t>(number)); }
inline dd::Value Cell(double number) { return dd::Value::DOUBLE(number); }
inline dd::Value Cell(Duration span) {
  return dd::Value::DOUBLE(std::chrono::duration<double>(span).count());
}
inline dd::Value Cell(Instant time) {
  return dd::Value::TIMESTAMPTZ(dd::timestamp_tz_t(time.time_since_epoch().count()));
}
template <typename T>
dd::Value Cell(const std::optional<T>& maybe) {
  return maybe ? Cell(*maybe) : dd::Value();
}

struct Listing {
  std::vector<std::pair<std::string, dd::LogicalType>> columns;
  std::vector<std::vector<dd::Value>> rows;

  template <typename... T>
  void Add(const T&... cells) {
    rows.push_back({Cell(cells)...});
  }
  // Copies as many rows from `next` on as the chunk holds, and moves `next` past them.
  void Fill(dd::DataChunk& chunk, size_t& next) const;
};

}  // namespace upwell::sql
