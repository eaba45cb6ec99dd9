#include "sql/errors.h"

namespace upwell::sql {
namespace {

constexpr const char* kKindKey = "upwell_error_kind";
constexpr const char* kSqlStateKey = "upwell_sqlstate";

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

std::string_view Detail(const dd::ErrorData& error, const std::string& key) {
  auto found = error.ExtraInfo().find(key);
  return found == error.ExtraInfo().end() ? std::string_view() : found->second;
}

// Empty where the code of the error's kind says as much. DuckDB tells some apart by words alone.
std::string_view SqlStateOf(const dd::ErrorData& error) {
  auto says = [&](const char* words) {
    return error.RawMessage().find(words) != std::string::npos;
  };
  std::string_view subtype = Detail(error, "error_subtype");
  std::string_view entry = Detail(error, "type");
  if (subtype == "COLUMN_NOT_FOUND") return sqlstate::kUndefinedColumn;
  if (subtype == "NO_MATCHING_FUNCTION" || entry.ends_with("Function"))
    return sqlstate::kUndefinedFunction;
  if (subtype == "ENTRY_ALREADY_EXISTS") return sqlstate::kDuplicateTable;
  if (subtype == "MISSING_ENTRY")
    return entry == "Table" || entry == "View" ? sqlstate::kUndefinedTable
                                               : sqlstate::kUndefinedObject;
  using enum dd::ExceptionType;
  switch (error.Type()) {
    case PARSER:
    case SYNTAX:
      return sqlstate::kSyntax;
    case CATALOG:
      return error.RawMessage().starts_with("Table with name") ? sqlstate::kUndefinedTable : "";
    case BINDER:
      return says("does not have a column") || says("Referenced update column")
                 ? sqlstate::kUndefinedColumn
                 : "";
    case NOT_IMPLEMENTED:
      return sqlstate::kFeatureNotSupported;
    case CONVERSION:
      return says("out of range") ? sqlstate::kNumberOutOfRange : sqlstate::kInvalidText;
    case OUT_OF_RANGE:
      return sqlstate::kNumberOutOfRange;
    case INVALID_INPUT:
      return says("ivision by zero") ? sqlstate::kDivisionByZero : "";
    case CONSTRAINT:
      return says("NOT NULL") ? sqlstate::kNotNullViolation : sqlstate::kConstraintViolation;
    case OUT_OF_MEMORY:
      return sqlstate::kOutOfMemory;
    default:
      return "";
  }
}

}  // namespace

void ThrowIntoDuckDb(const Error& error) {
  // TRY() catches errors of this type, and so faults of the data alone.
  auto type = error.kind() == ErrorKind::kData ? dd::ExceptionType::INVALID_INPUT
                                               : dd::ExceptionType::BINDER;
  throw dd::Exception({{kKindKey, std::to_string(static_cast<int>(error.kind()))},
                       {kSqlStateKey, error.sqlstate()}},
                      type, error.what());
}

bool IsFaultOfRow(const dd::ErrorData& error) {
  if (auto kind = OwnKindOf(error)) return kind == ErrorKind::kData;
  using enum dd::ExceptionType;
  return error.Type() != OUT_OF_MEMORY && error.Type() != INTERNAL && error.Type() != INTERRUPT;
}

void ThrowFromDuckDb(const dd::ErrorData& error) {
  if (auto kind = OwnKindOf(error))
    ThrowError(*kind, error.RawMessage(), Detail(error, kSqlStateKey));
  ErrorKind kind = KindOf(error.Type());
  if (kind == ErrorKind::kInterrupted) ThrowError(kind, "The statement was interrupted.");
  ThrowError(kind,
             error.Type() == dd::ExceptionType::INVALID ? error.RawMessage() : error.Message(),
             SqlStateOf(error));
}

}  // namespace upwell::sql
