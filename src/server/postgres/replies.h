#pragma once

// What the server sends. Each function appends one whole message, or nothing if it throws.

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "server/postgres/bytes.h"
#include "server/postgres/requests.h"
#include "upwell/connection.h"
#include "upwell/postgres.h"
#include "upwell/sqlstate.h"

namespace upwell::server::postgres {

struct Field {
  std::string name;
  PostgresType type;
};
using Fields = std::vector<Field>;

namespace reply {

template <typename Fill>
void Message(std::string& out, char type, const Fill& fill) {
  size_t start = out.size();
  try {
    out.push_back(type);
    AppendSized(out, fill, sizeof(int32_t));
  } catch (...) {
    out.resize(start);
    throw;
  }
}

enum class Signal : char {
  kParseComplete = '1',
  kBindComplete = '2',
  kCloseComplete = '3',
  kNoData = 'n',
  kPortalSuspended = 's',
  kEmptyQuery = 'I',
};
void Empty(std::string& out, Signal signal);

enum class LoginStep : int32_t { kOk = 0, kSasl = 10, kSaslContinue = 11, kSaslFinal = 12 };
void Authentication(std::string& out, LoginStep step, std::string_view data = {});
void NegotiateVersion(std::string& out, std::span<const std::string> unknown_options);
void BackendKey(std::string& out, CancelKey key);
void ParameterStatus(std::string& out, std::string_view name, std::string_view value);
void Ready(std::string& out, TransactionState state);

void ParameterDescription(std::string& out, std::span<const uint32_t> oids);
void RowDescription(std::string& out, const Fields& fields, const Formats& formats);
void CommandComplete(std::string& out, std::string_view tag);

void Notice(std::string& out, std::string_view text);
void Failure(std::string& out, const Error& error);
// The connection closes after it.
void Fatal(std::string& out, const Error& error);

}  // namespace reply

// Drivers know this refusal, and prepare the statement again.
class ResultTypeChanged : public InvalidStatementError {
 public:
  ResultTypeChanged()
      : InvalidStatementError("cached plan must not change result type",
                              sqlstate::kFeatureNotSupported) {}
};

}  // namespace upwell::server::postgres
