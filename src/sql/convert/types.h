#pragma once

#include <string>

#include "sql/duckdb.h"
#include "table/schema.h"

namespace upwell::sql {

// How a SQL type is held in Arrow and Parquet. It follows DuckDB's own layout, so that every value
// round-trips and numbers pass to and fro without a copy. Null if the type cannot be stored.
TypePtr StorageTypeOf(const dd::LogicalType& type);

// A fixed array of numbers is one run of bytes, beside a list of its NULL elements if it has any.
bool IsPackedArray(const dd::LogicalType& type);

// A field of that name and type, with user-defined type names spelled out. Throws if the type
// cannot be stored.
Field MakeField(dd::ClientContext& context, const std::string& name, const dd::LogicalType& type);

// Whether every value of one type is a value of the other.
bool IsWidening(const dd::LogicalType& from, const dd::LogicalType& to);

inline bool IsSequence(const dd::LogicalType& type) {
  return type.id() == dd::LogicalTypeId::LIST || type.id() == dd::LogicalTypeId::ARRAY;
}
// Of a list, a map or a fixed array.
const dd::LogicalType& ElementType(const dd::LogicalType& type);

}  // namespace upwell::sql
