#pragma once

// PostgreSQL's codes for the errors that its clients tell apart, as Error::sqlstate() gives them.

#include <string_view>

namespace upwell::sqlstate {

inline constexpr std::string_view kSuccess = "00000";
inline constexpr std::string_view kProtocolViolation = "08P01";
inline constexpr std::string_view kFeatureNotSupported = "0A000";
inline constexpr std::string_view kDataException = "22000";
inline constexpr std::string_view kNumberOutOfRange = "22003";
inline constexpr std::string_view kDatetimeOverflow = "22008";
inline constexpr std::string_view kDivisionByZero = "22012";
inline constexpr std::string_view kInvalidEncoding = "22021";
inline constexpr std::string_view kInvalidParameterValue = "22023";
inline constexpr std::string_view kInvalidText = "22P02";
inline constexpr std::string_view kInvalidBinary = "22P03";
inline constexpr std::string_view kConstraintViolation = "23000";
inline constexpr std::string_view kNotNullViolation = "23502";
inline constexpr std::string_view kActiveTransaction = "25001";
inline constexpr std::string_view kReadOnlyTransaction = "25006";
inline constexpr std::string_view kNoTransaction = "25P01";
inline constexpr std::string_view kFailedTransaction = "25P02";
inline constexpr std::string_view kIdleInTransactionTimeout = "25P03";
inline constexpr std::string_view kUndefinedStatement = "26000";
inline constexpr std::string_view kInvalidAuthorization = "28000";
inline constexpr std::string_view kInvalidPassword = "28P01";
inline constexpr std::string_view kUndefinedCursor = "34000";
inline constexpr std::string_view kExternalRoutineFailed = "38000";
// A job failed for want of something that another process may have, such as a function's imports.
inline constexpr std::string_view kCouldNotLoad = "39000";
inline constexpr std::string_view kUndefinedSavepoint = "3B001";
inline constexpr std::string_view kSerializationFailure = "40001";
inline constexpr std::string_view kCompletionUnknown = "40003";
inline constexpr std::string_view kInvalidStatement = "42000";
inline constexpr std::string_view kInsufficientPrivilege = "42501";
inline constexpr std::string_view kSyntax = "42601";
inline constexpr std::string_view kUndefinedColumn = "42703";
inline constexpr std::string_view kUndefinedObject = "42704";
inline constexpr std::string_view kDuplicateObject = "42710";
inline constexpr std::string_view kUndefinedFunction = "42883";
inline constexpr std::string_view kUndefinedTable = "42P01";
inline constexpr std::string_view kUndefinedParameter = "42P02";
inline constexpr std::string_view kDuplicateCursor = "42P03";
inline constexpr std::string_view kDuplicateStatement = "42P05";
inline constexpr std::string_view kDuplicateTable = "42P07";
inline constexpr std::string_view kOutOfMemory = "53200";
inline constexpr std::string_view kTooManyConnections = "53300";
inline constexpr std::string_view kLimitExceeded = "54000";
inline constexpr std::string_view kTooManyColumns = "54011";
inline constexpr std::string_view kWrongObjectState = "55000";
inline constexpr std::string_view kFixedSetting = "55P02";
inline constexpr std::string_view kQueryCanceled = "57014";
inline constexpr std::string_view kAdminShutdown = "57P01";
inline constexpr std::string_view kIdleSessionTimeout = "57P05";
inline constexpr std::string_view kIoError = "58030";
inline constexpr std::string_view kInternalError = "XX000";

}  // namespace upwell::sqlstate
