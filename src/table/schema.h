#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "catalog/objects.h"
#include "storage/data_file.h"

namespace upwell {

// The columns in which a fragment keeps its row ids when they are not one range. The last two are
// there only if the ids are out of order, and lead from an id to its position.
inline constexpr FieldId kRowIdField{1};
inline constexpr FieldId kSortedIdField{2};
inline constexpr FieldId kSortedPositionField{3};
inline constexpr FieldId kFirstUserField{16};

// A column under the name that some stored SQL calls it by, whatever it has been renamed to since.
struct NamedField {
  FieldId id{};
  std::string name;
  static auto Members(auto& self) { return std::tie(self.id, self.name); }
};

// What the meaning of stored SQL depends on, beside its text.
struct SqlContext {
  ObjectName collection;  // Where short names resolve.
  std::string time_zone;
  OptionMap settings;  // Those of DuckDB's that change what SQL means.
  static auto Members(auto& self) {
    return std::tie(self.collection, self.time_zone, self.settings);
  }
};

struct Computation {
  int64_t id = 0;  // Differs for each declaration, whose outputs share it.
  std::string expression;
  std::string table_alias;
  std::vector<NamedField> inputs;
  SqlContext context;
  // Functions, macros and types as they were at the declaration: replacing one changes no result.
  std::vector<ObjectPtr> pinned;
  // If the expression has several outputs, the member of its STRUCT that this column takes.
  std::optional<int> output;

  static auto Members(auto& self) {
    return std::tie(self.id, self.expression, self.table_alias, self.inputs, self.context,
                    self.pinned, self.output);
  }
};

struct StorageType {
  TypePtr arrow;
  void Encode(Encoder& out) const;
  static StorageType Decode(Decoder& in);
};

struct Field {
  FieldId id{};
  std::string name;
  std::string sql_type;
  StorageType type;
  bool not_null = false;
  std::string default_sql;
  // The SQL types that it had before it was widened or redefined, by type revision.
  std::vector<std::string> earlier_types;
  // One value, for the rows that were there before the column.
  std::optional<DataFilePtr> initial_value;
  std::optional<Computation> computation;

  uint32_t TypeRevision() const { return earlier_types.size(); }
  // Throws unless the column is computed.
  const Computation& Recipe() const;
  bool Reads(FieldId input) const;

  static auto Members(auto& self) {
    return std::tie(self.id, self.name, self.sql_type, self.type, self.not_null, self.default_sql,
                    self.earlier_types, self.initial_value, self.computation);
  }
};

using Fields = std::vector<const Field*>;

struct Schema {
  std::vector<Field> fields;
  FieldId next_field = kFirstUserField;
  // What a view stores beside each row in order to refresh it. Only All() and ids lead to these.
  std::vector<Field> bookkeeping;

  const Field* Find(FieldId id) const;
  const Field* Find(std::string_view name) const;
  // Throws if there is no such column.
  const Field& Get(std::string_view name) const;
  const Field& Get(FieldId id) const;
  Field& Edit(FieldId id);
  // Gives the field its id. Throws if the name is taken.
  FieldId Add(Field field);

  bool IsBookkeeping(const Field& field) const { return Find(field.name) != &field; }
  Fields All() const;
  Fields Visible() const;
  Fields Plain() const;
  Fields Computed() const;
  // The computed columns that read `input` directly.
  Fields Dependants(FieldId input) const;
  // The computed columns that one evaluation fills together with this one, itself included.
  Fields Siblings(const Field& field) const;
  // Whether `field` is computed here as it is in `other`.
  bool ComputesAlike(FieldId field, const Schema& other) const;

  static auto Members(auto& self) {
    return std::tie(self.fields, self.next_field, self.bookkeeping);
  }
};

using SchemaPtr = std::shared_ptr<const Schema>;

}  // namespace upwell
