#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "upwell/postgres.h"

namespace upwell::sql::postgres {

struct TypeRecord {
  PostgresOid oid;
  uint32_t array_oid;
  std::string_view name;
  std::string_view display_name;
  int16_t size;
  char category;
  // The SQL type that holds it, unless that depends on the value.
  std::string_view held_as;
  // The SQL types that are sent as it, without their arguments.
  std::vector<std::string_view> sent_for;
};

std::span<const TypeRecord> TypeRecords();

}  // namespace upwell::sql::postgres
