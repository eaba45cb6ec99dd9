#include "table/value_checks.h"

#include <arrow/array.h>

#include <algorithm>

#include "base/limits.h"
#include "base/text.h"
#include "storage/arrays.h"
#include "upwell/sqlstate.h"

namespace upwell {
namespace {

bool HasValidText(const arrow::Array& values) {
  if (const auto* list = dynamic_cast<const arrow::LargeListArray*>(&values)) {
    int64_t first = list->value_offset(0);
    return HasValidText(*list->values()->Slice(first, list->value_offset(list->length()) - first));
  }
  if (const auto* record = dynamic_cast<const arrow::StructArray*>(&values)) {
    return std::ranges::all_of(record->fields(), [](auto& part) { return HasValidText(*part); });
  }
  const auto* text = dynamic_cast<const arrow::LargeStringArray*>(&values);
  if (text == nullptr || text->length() == 0) return true;
  uint8_t bits = 0;
  const uint8_t* bytes = text->raw_data() + text->value_offset(0);
  for (int64_t i = 0, size = text->total_values_length(); i < size; ++i) bits |= bytes[i];
  return bits < 0x80 || text->ValidateUTF8().ok();
}

}  // namespace

void CheckValues(const Field& field, const arrow::Array& values) {
  if (ByteWidth(*values.type()) == 0 && values.type_id() != arrow::Type::DICTIONARY &&
      ByteSize(values) > int64_t{kMaxValueBytes}) {
    // Less its offset.
    for (int64_t row = 0; row < values.length(); ++row)
      RequireWithin(kMaxValueBytes, std::max<int64_t>(ByteSize(*values.Slice(row, 1)) - 16, 0),
                    "the bytes of one value");
  }
  // Arrow data comes in unchecked, and DuckDB takes all text for valid.
  if (!HasValidText(values)) {
    throw DataError(Concat("Column \"", field.name, "\" was given text that is not valid UTF-8."),
                    sqlstate::kInvalidEncoding);
  }
  if (field.not_null && values.null_count() > 0) {
    throw DataError(
        Concat("NOT NULL constraint failed: column \"", field.name, "\" cannot be NULL."),
        sqlstate::kNotNullViolation);
  }
}

}  // namespace upwell
