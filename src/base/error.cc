#include "upwell/error.h"

#include "upwell/sqlstate.h"

namespace upwell {
namespace {

std::string_view SqlStateOf(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::kInvalidStatement:
      return sqlstate::kInvalidStatement;
    case ErrorKind::kData:
      return sqlstate::kDataException;
    case ErrorKind::kPermissionDenied:
      return sqlstate::kInsufficientPrivilege;
    case ErrorKind::kConflict:
      return sqlstate::kSerializationFailure;
    case ErrorKind::kLimit:
      return sqlstate::kLimitExceeded;
    case ErrorKind::kStorage:
      return sqlstate::kIoError;
    case ErrorKind::kCommitUnknown:
      return sqlstate::kCompletionUnknown;
    case ErrorKind::kJobFailed:
      return sqlstate::kExternalRoutineFailed;
    case ErrorKind::kInterrupted:
    case ErrorKind::kTimedOut:
      return sqlstate::kQueryCanceled;
  }
  return sqlstate::kInternalError;
}

}  // namespace

Error::Error(ErrorKind kind, const std::string& message, std::string_view sqlstate)
    : std::runtime_error(message), kind_(kind) {
  (sqlstate.empty() ? SqlStateOf(kind) : sqlstate).copy(sqlstate_.data(), sqlstate_.size() - 1);
}

void RefuseInFailedTransaction(const std::string& cause) {
  throw InvalidStatementError("The transaction is aborted" +
                                  (cause.empty() ? "" : ", because " + cause) +
                                  ". ROLLBACK to go on.",
                              sqlstate::kFailedTransaction);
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
