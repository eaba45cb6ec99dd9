#include "server/postgres/requests.h"

#include <algorithm>

#include "server/postgres/bytes.h"
#include "upwell/sqlstate.h"

namespace upwell::server::postgres {
namespace {

constexpr uint32_t kCancelCode = 80877102;
constexpr uint32_t kTlsCode = 80877103;
constexpr uint32_t kGssCode = 80877104;

ByteReader ReaderOf(std::string_view body) {
  return {body, "The message", sqlstate::kProtocolViolation};
}

// Reads `-c name=value` and `--name=value`, as in PGOPTIONS. A backslash escapes a space.
void ReadOptions(std::string_view options, NamedValues& settings) {
  std::vector<std::string> words(1);
  for (size_t i = 0; i < options.size(); ++i) {
    if (options[i] == ' ') {
      words.emplace_back();
      continue;
    }
    if (options[i] == '\\' && i + 1 < options.size()) ++i;
    words.back() += options[i];
  }
  for (std::string& word : words) {
    if (word.starts_with("-c") || word.starts_with("--")) word.erase(0, 2);
    if (word.empty()) continue;
    size_t equals = word.find('=');
    if (equals == std::string::npos)
      throw DataError("Options read -c name=value.", sqlstate::kSyntax);
    std::string name = word.substr(0, equals);
    std::ranges::replace(name, '-', '_');
    settings.emplace_back(name, word.substr(equals + 1));
  }
}

request::Startup ReadStartup(uint32_t version, ByteReader& in) {
  if (version >> 16 != 3)
    throw DataError("This server speaks protocol 3.0.", sqlstate::kFeatureNotSupported);
  request::Startup startup{.minor_version = static_cast<uint16_t>(version)};
  for (std::string_view name; !(name = in.String()).empty();) {
    std::string_view value = in.String();
    if (name == "user") {
      startup.user = value;
    } else if (name == "database") {
      startup.database = value;
    } else if (name == "options") {
      ReadOptions(value, startup.settings);
    } else if (name.starts_with("_pq_.")) {
      startup.protocol_options.emplace_back(name);
    } else {
      startup.settings.emplace_back(name, value);
    }
  }
  if (startup.user.empty())
    throw DataError("No user name was given.", sqlstate::kInvalidAuthorization);
  return startup;
}

Formats ReadFormats(ByteReader& in) {
  Formats formats;
  for (auto count = in.Number<uint16_t>(); count > 0; --count) {
    auto code = in.Number<uint16_t>();
    if (code > 1) in.Fail();
    formats.codes.push_back(static_cast<Format>(code));
  }
  return formats;
}

request::Parse ReadParse(ByteReader& in) {
  request::Parse parse{std::string(in.String()), std::string(in.String())};
  for (auto count = in.Number<uint16_t>(); count > 0; --count) {
    parse.parameter_oids.push_back(in.Number<uint32_t>());
  }
  return parse;
}

request::Bind ReadBind(ByteReader& in) {
  request::Bind bind{std::string(in.String()), std::string(in.String()), ReadFormats(in)};
  for (auto count = in.Number<uint16_t>(); count > 0; --count) {
    bind.parameters.emplace_back(in.Field());
  }
  if (!bind.parameter_formats.Fits(bind.parameters.size())) in.Fail();
  bind.result_formats = ReadFormats(in);
  return bind;
}

template <typename Message>
Message ReadTarget(ByteReader& in) {
  char kind = in.Number<char>();
  if (kind != 'S' && kind != 'P') in.Fail();
  return {kind == 'P', std::string(in.String())};
}

request::Execute ReadExecute(ByteReader& in) {
  request::Execute execute{std::string(in.String())};
  if (auto limit = in.Number<int32_t>(); limit > 0) execute.max_rows = limit;
  return execute;
}

Request ReadRequest(char type, ByteReader& in) {
  switch (type) {
    case 'Q':
      return request::Query{std::string(in.String())};
    case 'P':
      return ReadParse(in);
    case 'B':
      return ReadBind(in);
    case 'D':
      return ReadTarget<request::Describe>(in);
    case 'C':
      return ReadTarget<request::Close>(in);
    case 'E':
      return ReadExecute(in);
    case 'H':
      return request::Flush{};
    case 'S':
      return request::Sync{};
    case 'X':
      return request::Terminate{};
    case 'F':
      in.Rest();
      return request::FunctionCall{};
    default:
      throw DataError(
          "A message of type " + std::to_string(static_cast<uint8_t>(type)) + " was not expected.",
          sqlstate::kProtocolViolation);
  }
}

Greeting ReadGreeting(ByteReader& in) {
  auto code = in.Number<uint32_t>();
  if (code == kTlsCode) return request::Tls{};
  if (code == kGssCode) return request::GssEncryption{};
  if (code == kCancelCode) return CancelKey{in.Number<int32_t>(), in.Number<int32_t>()};
  return ReadStartup(code, in);
}

}  // namespace

Greeting ParseGreeting(std::string_view body) {
  ByteReader in = ReaderOf(body);
  Greeting greeting = ReadGreeting(in);
  in.ExpectEnd();
  return greeting;
}

request::SaslStart ParseSaslStart(std::string_view body) {
  ByteReader in = ReaderOf(body);
  request::SaslStart start{std::string(in.String()), std::string(in.Field().value_or(""))};
  in.ExpectEnd();
  return start;
}

Request ParseRequest(char type, std::string_view body) {
  ByteReader in = ReaderOf(body);
  Request request = ReadRequest(type, in);
  in.ExpectEnd();
  return request;
}

}  // namespace upwell::server::postgres
