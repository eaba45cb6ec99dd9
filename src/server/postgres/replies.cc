#include "server/postgres/replies.h"

#include "upwell/sqlstate.h"

namespace upwell::server::postgres::reply {
namespace {

void Report(std::string& out, char type, const char* severity, std::string_view sqlstate,
            std::string_view text, const char* routine = nullptr) {
  auto field = [&](char code, std::string_view value) {
    out.push_back(code);
    AppendString(out, value);
  };
  Message(out, type, [&] {
    field('S', severity);
    field('V', severity);
    field('C', sqlstate);
    field('M', text);
    if (routine != nullptr) field('R', routine);
    out.push_back('\0');
  });
}

void AppendCount(std::string& out, size_t count) {
  if (count > UINT16_MAX)
    throw LimitError("A result may have 65535 columns at most.", sqlstate::kTooManyColumns);
  AppendNumber(out, static_cast<uint16_t>(count));
}

}  // namespace

void Empty(std::string& out, Signal signal) {
  Message(out, static_cast<char>(signal), [] {});
}

void Authentication(std::string& out, LoginStep step, std::string_view data) {
  Message(out, 'R', [&] {
    AppendNumber(out, static_cast<int32_t>(step));
    out.append(data);
  });
}

void NegotiateVersion(std::string& out, std::span<const std::string> unknown_options) {
  Message(out, 'v', [&] {
    AppendNumber(out, int32_t{3} << 16);
    AppendNumber(out, static_cast<int32_t>(unknown_options.size()));
    for (const std::string& option : unknown_options) AppendString(out, option);
  });
}

void BackendKey(std::string& out, CancelKey key) {
  Message(out, 'K', [&] {
    AppendNumber(out, key.id);
    AppendNumber(out, key.secret);
  });
}

void ParameterStatus(std::string& out, std::string_view name, std::string_view value) {
  Message(out, 'S', [&] {
    AppendString(out, name);
    AppendString(out, value);
  });
}

void Ready(std::string& out, TransactionState state) {
  using enum TransactionState;
  Message(out, 'Z', [&] { out.push_back(state == kIdle ? 'I' : state == kOpen ? 'T' : 'E'); });
}

void ParameterDescription(std::string& out, std::span<const uint32_t> oids) {
  Message(out, 't', [&] {
    AppendCount(out, oids.size());
    for (uint32_t oid : oids) AppendNumber(out, oid);
  });
}

void RowDescription(std::string& out, const Fields& fields, const Formats& formats) {
  if (fields.empty()) return Empty(out, Signal::kNoData);
  Message(out, 'T', [&] {
    AppendCount(out, fields.size());
    for (size_t i = 0; i < fields.size(); ++i) {
      AppendString(out, fields[i].name);
      AppendNumber(out, int32_t{0});  // The table and column that it came from are not told.
      AppendNumber(out, int16_t{0});
      AppendNumber(out, fields[i].type.oid());
      AppendNumber(out, fields[i].type.size());
      AppendNumber(out, fields[i].type.modifier);
      AppendNumber(out, static_cast<int16_t>(formats[i]));
    }
  });
}

void CommandComplete(std::string& out, std::string_view tag) {
  Message(out, 'C', [&] { AppendString(out, tag); });
}

void Notice(std::string& out, std::string_view text) {
  Report(out, 'N', "NOTICE", sqlstate::kSuccess, text);
}

void Failure(std::string& out, const Error& error) {
  bool is_stale = dynamic_cast<const ResultTypeChanged*>(&error) != nullptr;
  Report(out, 'E', "ERROR", error.sqlstate(), error.what(),
         is_stale ? "RevalidateCachedQuery" : nullptr);
}

void Fatal(std::string& out, const Error& error) {
  Report(out, 'E', "FATAL", error.sqlstate(), error.what());
}

}  // namespace upwell::server::postgres::reply
