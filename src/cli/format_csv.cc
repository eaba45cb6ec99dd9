#include <optional>
#include <string>

#include "cli/formats.h"

namespace upwell::cli {
namespace {

void AppendField(const std::string& text, std::string& out) {
  if (!text.empty() && text.find_first_of(",\"\r\n") == std::string::npos) {
    out += text;
    return;
  }
  out += '"';
  for (const char byte : text) out.append(byte == '"' ? 2 : 1, byte);
  out += '"';
}

void AppendRow(const TextRow& row, std::string& out) {
  for (const std::optional<std::string>& cell : row) {
    if (cell) AppendField(*cell, out);
    out += &cell == &row.back() ? '\n' : ',';
  }
}

}  // namespace

void WriteCsv(Result& result, const Sink& sink) {
  TextRow header;
  for (const Column& column : result.columns()) header.emplace_back(column.name);
  std::string out;
  AppendRow(header, out);
  for (bool has_more = true; has_more; out.clear()) {
    const std::vector<TextRow> rows = result.NextTextRows();
    for (const TextRow& row : rows) AppendRow(row, out);
    sink(out);
    has_more = !rows.empty();
  }
}

}  // namespace upwell::cli
