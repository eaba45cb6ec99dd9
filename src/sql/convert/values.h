#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sql/duckdb.h"
#include "upwell/clock.h"
#include "upwell/value.h"

namespace upwell::sql {

using BoundParameters = dd::identifier_map_t<dd::BoundParameterData>;

dd::Value ToDuckDb(dd::ClientContext& context, const Value& value);
BoundParameters BindParameters(dd::ClientContext& context, const Parameters& parameters);

std::vector<Row> ToRows(dd::ClientContext& context, dd::DataChunk& chunk);
std::vector<TextRow> ToTextRows(dd::ClientContext& context, dd::DataChunk& chunk);

// The cells of rows that Upwell makes itself. Empty text is NULL.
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
