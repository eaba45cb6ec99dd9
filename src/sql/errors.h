#pragma once

// Errors keep their kind and their words as they pass through DuckDB.

#include "base/text.h"
#include "sql/duckdb.h"
#include "upwell/error.h"

namespace upwell::sql {

[[noreturn]] void ThrowIntoDuckDb(const Error& error);
[[noreturn]] void ThrowFromDuckDb(const dd::ErrorData& error);

// Whether other rows could be evaluated without meeting it.
bool IsFaultOfRow(const dd::ErrorData& error);

template <typename... Parts>
[[noreturn]] void Refuse(const Parts&... message) {
  throw InvalidStatementError(Concat(message...));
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
