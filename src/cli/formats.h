#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "upwell/result.h"

namespace upwell::cli {

enum class Format { kTable, kCsv, kJson };

inline std::map<std::string, Format> FormatsByName() {
  return {{"table", Format::kTable}, {"csv", Format::kCsv}, {"json", Format::kJson}};
}

// How much of a table is shown. Zero means all of it.
struct TableLimits {
  size_t rows = 0;
  size_t width = 0;
};

using Sink = std::function<void(std::string_view)>;

// Each of these reads `result` to its end, and holds only a bounded part of it at a time.
void WriteTable(Result& result, const TableLimits& limits, const Sink& sink);
// NULL is an empty field, and empty text is "".
void WriteCsv(Result& result, const Sink& sink);
// An array with one object for each row.
void WriteJson(Result& result, const Sink& sink);

}  // namespace upwell::cli
