#pragma once

#include <array>
#include <stdexcept>
#include <string>
#include <string_view>

namespace upwell {

// Errors are sorted by what the caller does next.
enum class ErrorKind {
  kInvalidStatement,  // Fix the statement.
  kData,              // Fix the values or the file.
  kPermissionDenied,  // Ask for the right, or open the database for writing.
  kConflict,          // Run it again.
  kLimit,             // Do less at once, or raise the setting that the message names.
  kStorage,           // Look at the disk or the catalog.
  kCommitUnknown,     // Check whether the write landed before repeating it.
  kJobFailed,         // Read upwell.jobs and upwell.errors.
  kInterrupted,       // The caller stopped the statement; it changed nothing.
  kTimedOut,          // A wait ended; the work carries on.
};

class Error : public std::runtime_error {
 public:
  // `sqlstate` is given where PostgreSQL has a finer code than that of the kind.
  Error(ErrorKind kind, const std::string& message, std::string_view sqlstate = {});

  ErrorKind kind() const { return kind_; }
  // The five-character code that PostgreSQL uses for this error.
  const char* sqlstate() const { return sqlstate_.data(); }

 private:
  ErrorKind kind_;
  std::array<char, 6> sqlstate_{};
};

template <ErrorKind Kind>
class ErrorOfKind : public Error {
 public:
  explicit ErrorOfKind(const std::string& message, std::string_view sqlstate = {})
      : Error(Kind, message, sqlstate) {}
};

using InvalidStatementError = ErrorOfKind<ErrorKind::kInvalidStatement>;
using DataError = ErrorOfKind<ErrorKind::kData>;
using PermissionDeniedError = ErrorOfKind<ErrorKind::kPermissionDenied>;
using ConflictError = ErrorOfKind<ErrorKind::kConflict>;
using LimitError = ErrorOfKind<ErrorKind::kLimit>;
using StorageError = ErrorOfKind<ErrorKind::kStorage>;
using CommitUnknownError = ErrorOfKind<ErrorKind::kCommitUnknown>;
using JobFailedError = ErrorOfKind<ErrorKind::kJobFailed>;
using InterruptedError = ErrorOfKind<ErrorKind::kInterrupted>;
using TimedOutError = ErrorOfKind<ErrorKind::kTimedOut>;

// Refuses a statement in a failed transaction. `cause`, if given, follows "because".
[[noreturn]] void RefuseInFailedTransaction(const std::string& cause = {});

// Throws the class that belongs to `kind`.
[[noreturn]] void ThrowError(ErrorKind kind, const std::string& message,
                             std::string_view sqlstate = {});

}  // namespace upwell
