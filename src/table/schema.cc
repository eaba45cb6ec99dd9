#include "table/schema.h"

#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/type.h>

#include <algorithm>
#include <utility>

#include "base/limits.h"
#include "base/text.h"
#include "storage/arrow_status.h"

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
