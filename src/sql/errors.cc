#include "sql/errors.h"

namespace upwell::sql {
namespace {

constexpr const char* kKindKey = "upwell_error_kind";

// The kind of an error that Upwell itself threw into DuckDB.
std::optional<ErrorKind> OwnKindOf(const dd::ErrorData& error) {
  auto ours = error.ExtraInfo().find(kKindKey);
  if (ours == error.ExtraInfo().end()) return std::nullopt;
  return static_cast<ErrorKind>(std::stoi(ours->second));
}

ErrorKind KindOf(dd::ExceptionType type) {
  using enum dd::ExceptionType;
  switch (type) {
    case OUT_OF_RANGE:
    case CONVERSION:
    case DECIMAL:
    case DIVIDE_BY_ZERO:
    case CONSTRAINT:
    case INVALID_INPUT:
    case INVALID:
      return ErrorKind::kData;
    case OBJECT_SIZE:
    case OUT_OF_MEMORY:
      return ErrorKind::kLimit;
    case IO:
    case HTTP:
    case NETWORK:
    case SERIALIZATION:
    case DATA_CORRUPTION:
    case FATAL:
    case INTERNAL:
      return ErrorKind::kStorage;
    case PERMISSION:
      return ErrorKind::kPermissionDenied;
    case INTERRUPT:
      return ErrorKind::kInterrupted;
    default:
      return ErrorKind::kInvalidStatement;
  }
}

}  // namespace

void ThrowIntoDuckDb(const Error& error) {
  // TRY() catches errors of this type, and so faults of the data alone.
  auto type = error.kind() == ErrorKind::kData ? dd::ExceptionType::INVALID_INPUT
                                               : dd::ExceptionType::BINDER;
  throw dd::Exception({{kKindKey, std::to_string(static_cast<int>(error.kind()))}}, type,
                      error.what());
}

bool IsFaultOfRow(const dd::ErrorData& error) {
  if (auto kind = OwnKindOf(error)) return kind == ErrorKind::kData;
  using enum dd::ExceptionType;
  return error.Type() != OUT_OF_MEMORY && error.Type() != INTERNAL && error.Type() != INTERRUPT;
}

void ThrowFromDuckDb(const dd::ErrorData& error) {
  if (auto kind = OwnKindOf(error)) ThrowError(*kind, error.RawMessage());
  ErrorKind kind = KindOf(error.Type());
  if (kind == ErrorKind::kInterrupted) ThrowError(kind, "The statement was interrupted.");
  ThrowError(kind,
             error.Type() == dd::ExceptionType::INVALID ? error.RawMessage() : error.Message());
}

}  // namespace upwell::sql
