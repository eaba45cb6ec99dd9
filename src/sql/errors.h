#pragma once

// Errors keep their kind and their words as they pass through DuckDB.

#include <optional>
#include <string>

#include "base/text.h"
#include "sql/duckdb.h"
#include "upwell/error.h"
#include "upwell/sqlstate.h"

namespace upwell::sql {

[[noreturn]] void ThrowIntoDuckDb(const Error& error);
[[noreturn]] void ThrowFromDuckDb(const dd::ErrorData& error);

// Whether other rows could be evaluated without meeting it.
bool IsFaultOfRow(const dd::ErrorData& error);

// Returns the message of such an error, and lets any other through.
template <typename Body>
std::optional<std::string> CatchFaultOfRow(const Body& body) {
  try {
    body();
    return std::nullopt;
  } catch (const dd::Exception& exception) {
    dd::ErrorData error(exception);
    if (!IsFaultOfRow(error)) throw;
    return error.Message();
  }
}

template <typename... Parts>
[[noreturn]] void Refuse(const Parts&... message) {
  throw InvalidStatementError(Concat(message...));
}

template <typename... Parts>
[[noreturn]] void RefuseAs(std::string_view code, const Parts&... message) {
  throw InvalidStatementError(Concat(message...), code);
}

// Wraps the body of each function that DuckDB calls.
template <typename Body>
decltype(auto) ForDuckDb(const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    ThrowIntoDuckDb(error);
  }
}

// Wraps calls into DuckDB, so that nothing but upwell::Error comes out.
template <typename Body>
decltype(auto) FromDuckDb(const Body& body) {
  try {
    return body();
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    ThrowFromDuckDb(dd::ErrorData(error));
  }
}

}  // namespace upwell::sql
