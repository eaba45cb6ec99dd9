#pragma once

#include <map>
#include <optional>
#include <string>

#include "upwell/postgres.h"

namespace upwell::server::postgres {

// A session's values of PostgresSettings. Each `name` must be one of those, in any case.
class Settings {
 public:
  std::string Get(std::string_view name) const;
  // No value means the one that the session started with. Throws upwell::Error.
  void Set(std::string_view name, const std::optional<std::string>& value, bool is_local = false);
  void ResetAll();
  void KeepAsInitial() { initial_ = session_; }
  void EndTransaction() { local_.clear(); }

  double statement_timeout_seconds() const;
  bool wants_notices() const;

  // The time zone is the SQL session's, and is only mirrored here.
  void NoteTimeZone(std::string name) { time_zone_ = std::move(name); }
  bool is_in_utc() const { return time_zone_ == "UTC" || time_zone_ == "Etc/UTC"; }

  // Appends a ParameterStatus for each value that the client has yet to hear.
  void Report(std::string& out);

 private:
  using Values = std::map<std::string_view, std::string>;

  std::string Get(const PostgresSetting& setting) const;

  Values initial_;
  Values session_;
  Values local_;
  Values reported_;
  std::string time_zone_;
};

}  // namespace upwell::server::postgres
