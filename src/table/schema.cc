#include "table/schema.h"

#include <arrow/array.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>

#include "base/limits.h"
#include "base/text.h"
#include "storage/arrow_status.h"
#include "upwell/sqlstate.h"

namespace upwell {
namespace {

template <typename Test>
Fields Select(const std::vector<Field>& fields, const Test& test) {
  Fields chosen;
  for (const Field& field : fields) {
    if (test(field)) chosen.push_back(&field);
  }
  return chosen;
}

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

void StorageType::Encode(Encoder& out) const {
  out.Put(
      Unwrap(arrow::ipc::SerializeSchema(arrow::Schema({arrow::field("", arrow)})))->ToString());
}

StorageType StorageType::Decode(Decoder& in) {
  arrow::io::BufferReader bytes(arrow::Buffer::FromString(in.Get<std::string>()));
  arrow::ipc::DictionaryMemo no_dictionaries;
  auto schema = Unwrap(arrow::ipc::ReadSchema(&bytes, &no_dictionaries));
  if (schema->num_fields() != 1) Decoder::Fail();
  return {schema->field(0)->type()};
}

const Computation& Field::Recipe() const {
  if (computation) return *computation;
  throw InvalidStatementError(Concat("Column \"", name, "\" is not a computed column."));
}

bool Field::Reads(FieldId input) const {
  return computation && std::ranges::count(computation->inputs, input, &NamedField::id) > 0;
}

void Field::CheckValues(const arrow::Array& values) const {
  if (ByteWidth(*values.type()) == 0 && values.type_id() != arrow::Type::DICTIONARY &&
      ByteSize(values) > int64_t{kMaxValueBytes}) {
    // Less its offset.
    for (int64_t row = 0; row < values.length(); ++row)
      RequireWithin(kMaxValueBytes, std::max<int64_t>(ByteSize(*values.Slice(row, 1)) - 16, 0),
                    "the bytes of one value");
  }
  // Arrow data comes in unchecked, and DuckDB takes all text for valid.
  if (!HasValidText(values)) {
    throw DataError(Concat("Column \"", name, "\" was given text that is not valid UTF-8."),
                    sqlstate::kInvalidEncoding);
  }
  if (not_null && values.null_count() > 0) {
    throw DataError(Concat("NOT NULL constraint failed: column \"", name, "\" cannot be NULL."),
                    sqlstate::kNotNullViolation);
  }
}

const Field* Schema::Find(FieldId id) const {
  for (const std::vector<Field>* held : {&fields, &bookkeeping}) {
    auto field = std::ranges::find(*held, id, &Field::id);
    if (field != held->end()) return &*field;
  }
  return nullptr;
}

const Field* Schema::Find(std::string_view name) const {
  auto field = std::ranges::find_if(fields, [&](const Field& f) { return SameName(f.name, name); });
  return field == fields.end() ? nullptr : &*field;
}

const Field& Schema::Get(std::string_view name) const {
  if (const Field* field = Find(name)) return *field;
  throw InvalidStatementError(Concat("The table has no column named \"", name, "\"."));
}

const Field& Schema::Get(FieldId id) const {
  if (const Field* field = Find(id)) return *field;
  throw ConflictError("The column was dropped meanwhile.");
}

Field& Schema::Edit(FieldId id) { return fields[&Get(id) - fields.data()]; }

FieldId Schema::Add(Field field) {
  RequireWithin(kMaxColumns, fields.size() + 1, "the columns of a table");
  if (Find(field.name) != nullptr) {
    throw InvalidStatementError(Concat("A column named \"", field.name, "\" already exists."));
  }
  field.id = std::exchange(next_field, Next(next_field));
  return fields.emplace_back(std::move(field)).id;
}

Fields Schema::All() const {
  Fields all = Visible();
  for (const Field& field : bookkeeping) all.push_back(&field);
  return all;
}

Fields Schema::Visible() const {
  return Select(fields, [](const Field& /*field*/) { return true; });
}

Fields Schema::Plain() const {
  return Select(fields, [](const Field& field) { return !field.computation; });
}

Fields Schema::Computed() const {
  return Select(fields, [](const Field& field) { return field.computation.has_value(); });
}

Fields Schema::Dependants(FieldId input) const {
  return Select(fields, [&](const Field& field) { return field.Reads(input); });
}

Fields Schema::Siblings(const Field& field) const {
  return Select(fields, [&](const Field& other) {
    return other.computation && other.computation->id == field.Recipe().id;
  });
}

bool Schema::ComputesAlike(FieldId field, const Schema& other) const {
  const Field* here = Find(field);
  const Field* there = other.Find(field);
  return here != nullptr && there != nullptr && here->computation && there->computation &&
         here->computation->id == there->computation->id;
}

}  // namespace upwell
