#pragma once

// Values as the protocol spells them. These are pure, and throw only upwell::Error.

#include <string>
#include <string_view>

#include "server/postgres/requests.h"
#include "upwell/postgres.h"
#include "upwell/value.h"

namespace upwell::server::postgres {

// PostgreSQL counts from 2000 and Upwell from 1970.
inline constexpr int32_t kEpochDays = 10957;
inline constexpr int64_t kDayMicros = 86'400'000'000;

// `value` is not NULL, and is of an SQL type that is sent as `type`. An instant is spelled in UTC.
void AppendText(std::string& out, const Value& value, PostgresType type);
void AppendBinary(std::string& out, const Value& value, PostgresType type);

// Dates, times, intervals, UUIDs and JSON stay text, for the statement to cast.
Value ReadText(std::string_view text, PostgresType type);
Value ReadBinary(std::string_view bytes, PostgresType type);

// Whether text of unknown type would need respelling, if it were of some type other than text.
bool DependsOnType(std::string_view text);

// The binary form of a numeric, from and to decimal digits.
void AppendNumeric(std::string& out, std::string_view digits);
std::string ReadNumeric(std::string_view bytes);

}  // namespace upwell::server::postgres
