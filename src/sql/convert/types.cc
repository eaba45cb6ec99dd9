#include "sql/convert/types.h"

#include <arrow/type.h>

#include <algorithm>
#include <duckdb/common/type_visitor.hpp>

#include "base/limits.h"
#include "sql/errors.h"

namespace upwell::sql {
namespace {

using Id = dd::LogicalTypeId;

TypePtr TemporalStorage(Id id) {
  switch (id) {
    case Id::DATE:
      return arrow::date32();
    case Id::TIMESTAMP_MS:
      return arrow::timestamp(arrow::TimeUnit::MILLI);
    case Id::TIMESTAMP:
      return arrow::timestamp(arrow::TimeUnit::MICRO);
    case Id::TIMESTAMP_NS:
      return arrow::timestamp(arrow::TimeUnit::NANO);
    case Id::TIMESTAMP_TZ:
      return arrow::timestamp(arrow::TimeUnit::MICRO, "UTC");
    default:
      return nullptr;
  }
}

TypePtr NestedStorage(const dd::LogicalType& type) {
  if (IsPackedArray(type)) {
    auto bytes = dd::ArrayType::GetSize(type) * dd::GetTypeIdSize(ElementType(type).InternalType());
    return arrow::struct_(
        {arrow::field("values", arrow::fixed_size_binary(static_cast<int>(bytes))),
         arrow::field("nulls", arrow::large_binary())});
  }
  if (type.InternalType() != dd::PhysicalType::STRUCT) {
    TypePtr element = StorageTypeOf(ElementType(type));
    return element ? arrow::large_list(arrow::field("element", element)) : nullptr;
  }
  arrow::FieldVector members;
  for (const auto& [name, member_type] : dd::StructType::GetChildTypes(type)) {
    TypePtr member = StorageTypeOf(member_type);
    if (!member) return nullptr;
    members.push_back(
        arrow::field(name.empty() ? Concat("_", members.size()) : Text(name), member));
  }
  return members.empty() ? nullptr : arrow::struct_(members);
}

uint64_t DepthOf(const dd::LogicalType& type) {
  if (!type.IsNested()) return 0;
  if (type.InternalType() != dd::PhysicalType::STRUCT) return 1 + DepthOf(ElementType(type));
  uint64_t deepest = 0;
  for (const auto& member : dd::StructType::GetChildTypes(type))
    deepest = std::max(deepest, DepthOf(member.second));
  return 1 + deepest;
}

// The digits before and after the point that a type's values can need.
std::pair<int, int> DigitsOf(const dd::LogicalType& type) {
  uint8_t width = 0;
  uint8_t scale = 0;
  type.GetDecimalProperties(width, scale);
  return {width - scale, scale};
}

}  // namespace

const dd::LogicalType& ElementType(const dd::LogicalType& type) {
  return type.id() == Id::ARRAY ? dd::ArrayType::GetChildType(type)
                                : dd::ListType::GetChildType(type);
}

bool IsPackedArray(const dd::LogicalType& type) {
  return type.id() == Id::ARRAY && dd::TypeIsNumeric(ElementType(type).InternalType());
}

TypePtr StorageTypeOf(const dd::LogicalType& type) {
  if (type.id() == Id::SQLNULL) return arrow::int32();
  if (type.id() < Id::BOOLEAN || type.id() == Id::VARIANT || type.id() == Id::GEOMETRY ||
      type.id() == Id::POINTER || type.IsAggregateState()) {
    return nullptr;
  }
  if (TypePtr temporal = TemporalStorage(type.id())) return temporal;
  using enum dd::PhysicalType;
  switch (type.InternalType()) {
    case BOOL:
      return arrow::boolean();
    case INT8:
      return arrow::int8();
    case INT16:
      return arrow::int16();
    case INT32:
      return arrow::int32();
    case INT64:
      return arrow::int64();
    case UINT8:
      return arrow::uint8();
    case UINT16:
      return arrow::uint16();
    case UINT32:
      return arrow::uint32();
    case UINT64:
      return arrow::uint64();
    case FLOAT:
      return arrow::float32();
    case DOUBLE:
      return arrow::float64();
    case INT128:
    case UINT128:
    case INTERVAL:
      return arrow::fixed_size_binary(16);
    case VARCHAR:
      return type.id() == Id::VARCHAR ? arrow::large_utf8() : arrow::large_binary();
    case STRUCT:
    case LIST:
    case ARRAY:
      return NestedStorage(type);
    default:
      return nullptr;
  }
}

Field MakeField(dd::ClientContext& context, const std::string& name, const dd::LogicalType& type) {
  RequireWithin(kMaxNameBytes, name.size(),
                "the bytes of a name (AS gives an expression a shorter one)");
  RequireWithin(kMaxTypeDepth, DepthOf(type), "the nesting of a type");
  if (Lower(name).starts_with("__upwell_")) Refuse("Column names may not start with __upwell_.");
  dd::LogicalType plain = dd::TypeVisitor::VisitReplace(type, [](const dd::LogicalType& part) {
    if (part.id() == Id::SQLNULL) return dd::LogicalType(Id::INTEGER);
    return part.HasAlias() && !part.IsJSONType() ? part.WithAlias("") : part;
  });
  Field field{.name = name, .sql_type = plain.ToString(), .type = {StorageTypeOf(plain)}};
  if (plain.id() == Id::VARCHAR && !dd::StringType::GetCollation(plain).empty()) {
    field.sql_type = "VARCHAR COLLATE " + dd::StringType::GetCollation(plain);
  }
  // The catalog keeps the type as text, so it must come back from text as it is.
  bool is_simple = !plain.IsNested() && plain.id() != Id::ENUM;
  if (!field.type.arrow || (!is_simple && !dd::TransformStringToLogicalType(field.sql_type, context)
                                               .EqualsIncludingCollation(plain))) {
    Refuse("Column \"", name, "\" has type ", type.ToString(),
           ", which Upwell cannot store. CAST it to another type.");
  }
  return field;
}

bool IsWidening(const dd::LogicalType& from, const dd::LogicalType& to) {
  if (from == to) return true;
  auto bytes = [](const dd::LogicalType& type) { return dd::GetTypeIdSize(type.InternalType()); };
  if (from.IsIntegral() && to.IsIntegral()) {
    return bytes(to) > bytes(from) && (to.IsSigned() || from.IsUnsigned());
  }
  if (to.id() == Id::DECIMAL && (from.IsIntegral() || from.id() == Id::DECIMAL)) {
    return DigitsOf(to).first >= DigitsOf(from).first &&
           DigitsOf(to).second >= DigitsOf(from).second;
  }
  if (to.IsFloating()) {
    return (from.IsIntegral() || from.IsFloating()) && bytes(to) > bytes(from);
  }
  if (to.id() == Id::TIMESTAMP) {
    return from.id() == Id::DATE || from.id() == Id::TIMESTAMP_SEC || from.id() == Id::TIMESTAMP_MS;
  }
  if (to.id() == Id::VARCHAR) {
    return !to.IsJSONType() && (from.id() == Id::ENUM || from.IsJSONType());
  }
  if (to.id() == Id::ENUM && from.id() == Id::ENUM) {
    for (dd::idx_t i = 0; i < dd::EnumType::GetSize(from); ++i) {
      if (dd::EnumType::GetPos(to, dd::EnumType::GetString(from, i)) < 0) return false;
    }
    return true;
  }
  bool same_shape =
      to.id() == Id::LIST || (to.id() == Id::ARRAY && from.id() == Id::ARRAY &&
                              dd::ArrayType::GetSize(to) == dd::ArrayType::GetSize(from));
  return IsSequence(from) && same_shape && IsWidening(ElementType(from), ElementType(to));
}

}  // namespace upwell::sql
