#include "server/postgres/rows.h"

#include <algorithm>

#include "server/postgres/values.h"

namespace upwell::server::postgres {
namespace {

using enum PostgresOid;

constexpr size_t kBatchRows = 512;

bool IsText(PostgresType type) { return type.element == kText && !type.is_array; }

// Whether values of one type can be written as the other. A parameter's value can move a result's
// type about within these.
bool Fits(PostgresType from, PostgresType to) {
  auto is_integer = [](PostgresOid type) {
    return type == kInt2 || type == kInt4 || type == kInt8;
  };
  auto is_float = [](PostgresOid type) { return type == kFloat4 || type == kFloat8; };
  return from.is_array == to.is_array &&
         (from.element == to.element || (is_float(from.element) && is_float(to.element)) ||
          (is_integer(from.element) && (is_integer(to.element) || to.element == kNumeric)));
}

size_t SizeOf(const std::vector<Value>& values) {
  size_t bytes = values.size() * sizeof(Value);
  for (const Value& value : values) {
    const ValueVariant* held = &value.variant();
    if (const auto* text = std::get_if<std::string>(held)) bytes += text->size();
    if (const auto* blob = std::get_if<Blob>(held)) bytes += blob->bytes.size();
    if (const auto* list = std::get_if<List>(held)) bytes += SizeOf(list->items);
    if (const auto* record = std::get_if<Struct>(held)) bytes += SizeOf(record->values);
    if (const auto* map = std::get_if<Map>(held)) bytes += SizeOf(map->keys) + SizeOf(map->values);
  }
  return bytes;
}

}  // namespace

Fields FieldsOf(const std::vector<Column>& columns) {
  Fields fields;
  for (const Column& column : columns) {
    fields.push_back({column.name, PostgresType::ForSql(column.type)});
  }
  return fields;
}

Rows::Rows(Result result, bool is_in_utc) : result_(std::move(result)), is_in_utc_(is_in_utc) {
  // The count of rows changed goes in the command tag instead.
  if (!result_->rows_changed()) fields_ = FieldsOf(result_->columns());
  for (size_t i = 0; i < fields_.size(); ++i) {
    is_spelled_.push_back(IsText(fields_[i].type) && result_->columns()[i].type != "VARCHAR");
  }
}

void Rows::ConformTo(const Fields& described) {
  if (described.size() != fields_.size()) throw ResultTypeChanged();
  for (size_t i = 0; i < fields_.size(); ++i) {
    if (result_->columns()[i].type == "\"NULL\"" || Fits(fields_[i].type, described[i].type)) {
      continue;
    }
    if (!IsText(described[i].type)) throw ResultTypeChanged();
    is_spelled_[i] = true;
  }
  fields_ = described;
}

bool Rows::NeedsSpelling(size_t column) const {
  // Only the SQL session knows its time zone's rules.
  PostgresType type = fields_[column].type;
  return is_spelled_[column] || (!is_in_utc_ && type.element == kTimestampTz && !type.is_array);
}

bool Rows::ReadBatch() {
  if (!result_) return false;
  bool spells = false;
  for (size_t i = 0; i < fields_.size(); ++i) spells = spells || NeedsSpelling(i);
  std::vector<TextRow> spellings;
  if (spells) spellings = result_->PeekTextRows(kBatchRows);
  std::vector<Row> rows;
  if (!fields_.empty()) rows = result_->NextRows(kBatchRows);
  for (size_t i = 0; i < rows.size(); ++i) {
    lines_.push_back({std::move(rows[i]), spells ? std::move(spellings.at(i)) : TextRow()});
  }
  notices_ = result_->notices();
  if (rows.empty()) result_.reset();
  return !rows.empty();
}

bool Rows::HasNext() {
  if (!lines_.empty() || ReadBatch()) return true;
  bytes_set_aside_ = 0;
  if (failure_) std::rethrow_exception(failure_);
  return false;
}

void Rows::AppendCell(std::string& out, const Line& line, size_t column, Format format) const {
  const Value& value = line.values[column];
  if (value.is_null()) return AppendNumber(out, int32_t{-1});
  AppendSized(out, [&] {
    if (format == Format::kText ? NeedsSpelling(column) : is_spelled_[column]) {
      out += line.spellings[column].value_or("");
    } else if (format == Format::kText) {
      AppendText(out, value, fields_[column].type);
    } else {
      AppendBinary(out, value, fields_[column].type);
    }
  });
}

bool Rows::AppendNext(std::string& out, const Formats& formats) {
  if (!HasNext()) return false;
  reply::Message(out, 'D', [&] {
    AppendNumber(out, static_cast<uint16_t>(fields_.size()));
    for (size_t i = 0; i < fields_.size(); ++i) AppendCell(out, lines_.front(), i, formats[i]);
  });
  return SkipNext();
}

bool Rows::SkipNext() {
  if (!HasNext()) return false;
  lines_.pop_front();
  return true;
}

std::vector<std::string> Rows::TakeNotices() {
  return {notices_.begin() + std::exchange(notices_taken_, notices_.size()), notices_.end()};
}

void Rows::SetAside(size_t max_bytes) {
  try {
    for (size_t counted = lines_.size(); ReadBatch();) {
      for (; counted < lines_.size(); ++counted) {
        const Line& line = lines_[counted];
        bytes_set_aside_ += sizeof(Line) + SizeOf(line.values) * (line.spellings.empty() ? 1 : 2);
      }
      if (bytes_set_aside_ <= max_bytes) continue;
      throw LimitError(
          "The rest of this result was too large to keep while another statement ran. Read it to "
          "its end first, or use a second connection.");
    }
  } catch (const Error& error) {
    failure_ = std::current_exception();
    result_.reset();
    if (error.kind() == ErrorKind::kInterrupted) throw;
  }
}

}  // namespace upwell::server::postgres
