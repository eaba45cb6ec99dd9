#pragma once

// What clients send. The parsers are pure, accept any bytes, and throw only upwell::Error.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace upwell::server::postgres {

enum class Format : int16_t { kText = 0, kBinary = 1 };

// None means all text, and one stands for all.
struct Formats {
  std::vector<Format> codes;

  bool Fits(size_t count) const { return codes.size() <= 1 || codes.size() == count; }
  Format operator[](size_t index) const {
    return codes.empty() ? Format::kText : codes[codes.size() == 1 ? 0 : index];
  }
};

struct CancelKey {
  int32_t id = 0;
  int32_t secret = 0;
};

using NamedValues = std::vector<std::pair<std::string, std::string>>;

namespace request {

struct Tls {};
struct GssEncryption {};
struct Startup {
  uint16_t minor_version = 0;
  std::string user;
  std::string database;
  NamedValues settings;
  std::vector<std::string> protocol_options;
};

struct SaslStart {
  std::string mechanism;
  std::string message;
};

struct Query {
  std::string sql;
};
struct Parse {
  std::string name;
  std::string sql;
  std::vector<uint32_t> parameter_oids;
};
struct Bind {
  std::string portal;
  std::string statement;
  Formats parameter_formats;
  std::vector<std::optional<std::string>> parameters;
  Formats result_formats;
};
struct Describe {
  bool is_portal = false;
  std::string name;
};
struct Close {
  bool is_portal = false;
  std::string name;
};
struct Execute {
  std::string portal;
  int64_t max_rows = INT64_MAX;
};
struct Flush {};
struct Sync {};
struct Terminate {};
struct FunctionCall {};

}  // namespace request

using Greeting = std::variant<request::Tls, request::GssEncryption, CancelKey, request::Startup>;
using Request = std::variant<request::Query, request::Parse, request::Bind, request::Describe,
                             request::Close, request::Execute, request::Flush, request::Sync,
                             request::Terminate, request::FunctionCall>;

// Each takes the bytes that follow a message's length.
Greeting ParseGreeting(std::string_view body);
request::SaslStart ParseSaslStart(std::string_view body);
Request ParseRequest(char type, std::string_view body);

}  // namespace upwell::server::postgres
