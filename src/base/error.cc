#include "upwell/error.h"

namespace upwell {

const char* Error::sqlstate() const {
  switch (kind_) {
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

void ThrowError(ErrorKind kind, const std::string& message) {
  switch (kind) {
    case ErrorKind::kInvalidStatement:
      throw InvalidStatementError(message);
    case ErrorKind::kData:
      throw DataError(message);
    case ErrorKind::kPermissionDenied:
      throw PermissionDeniedError(message);
    case ErrorKind::kConflict:
      throw ConflictError(message);
    case ErrorKind::kLimit:
      throw LimitError(message);
    case ErrorKind::kStorage:
      throw StorageError(message);
    case ErrorKind::kCommitUnknown:
      throw CommitUnknownError(message);
    case ErrorKind::kJobFailed:
      throw JobFailedError(message);
    case ErrorKind::kInterrupted:
      throw InterruptedError(message);
    case ErrorKind::kTimedOut:
      throw TimedOutError(message);
  }
  throw Error(kind, message);
}

}  // namespace upwell
