#include "upwell/error.h"

namespace upwell {
namespace {

std::string_view SqlStateOf(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::kInvalidStatement:
      return "42000";
    case ErrorKind::kData:
      return "22000";
    case ErrorKind::kPermissionDenied:
      return "42501";
    case ErrorKind::kConflict:
      return "40001";
    case ErrorKind::kLimit:
      return "54000";
    case ErrorKind::kStorage:
      return "58030";
    case ErrorKind::kCommitUnknown:
      return "40003";
    case ErrorKind::kJobFailed:
      return "38000";
    case ErrorKind::kInterrupted:
    case ErrorKind::kTimedOut:
      return "57014";
  }
  return "XX000";
}

}  // namespace

Error::Error(ErrorKind kind, const std::string& message, std::string_view sqlstate)
    : std::runtime_error(message), kind_(kind) {
  (sqlstate.empty() ? SqlStateOf(kind) : sqlstate).copy(sqlstate_.data(), sqlstate_.size() - 1);
}

void ThrowError(ErrorKind kind, const std::string& message, std::string_view sqlstate) {
  switch (kind) {
    case ErrorKind::kInvalidStatement:
      throw InvalidStatementError(message, sqlstate);
    case ErrorKind::kData:
      throw DataError(message, sqlstate);
    case ErrorKind::kPermissionDenied:
      throw PermissionDeniedError(message, sqlstate);
    case ErrorKind::kConflict:
      throw ConflictError(message, sqlstate);
    case ErrorKind::kLimit:
      throw LimitError(message, sqlstate);
    case ErrorKind::kStorage:
      throw StorageError(message, sqlstate);
    case ErrorKind::kCommitUnknown:
      throw CommitUnknownError(message, sqlstate);
    case ErrorKind::kJobFailed:
      throw JobFailedError(message, sqlstate);
    case ErrorKind::kInterrupted:
      throw InterruptedError(message, sqlstate);
    case ErrorKind::kTimedOut:
      throw TimedOutError(message, sqlstate);
  }
  throw Error(kind, message, sqlstate);
}

}  // namespace upwell
