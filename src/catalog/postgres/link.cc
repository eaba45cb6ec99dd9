#include "catalog/postgres/link.h"

#include <endian.h>

#include <array>
#include <cctype>
#include <exception>
#include <thread>
#include <vector>

#include "base/text.h"

namespace upwell::postgres_catalog {
namespace {

constexpr Oid kUnknown = 0;
constexpr Oid kBytea = 17;
constexpr Oid kBigint = 20;
constexpr int kBinary = 1;
// The server holds a value in under 1 GiB, with the rest of its message.
constexpr size_t kMaxValueBytes = 1'000'000'000;
constexpr std::chrono::milliseconds kRetryInterval{50};

void ReplaceAll(std::string& text, std::string_view from, std::string_view to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
}

// Text is kept as bytes: an error message can hold a NUL, or what the server's encoding lacks.
std::string Translate(std::string sql) {
  if (sql.starts_with("CREATE TABLE")) {
    ReplaceAll(sql, " INTEGER", " BIGINT");
    ReplaceAll(sql, " TEXT", " BYTEA");
    ReplaceAll(sql, " BLOB", " BYTEA");
  }
  int count = 0;
  for (size_t at = sql.find('?'); at != std::string::npos; at = sql.find('?', at)) {
    sql.replace(at, 1, std::isdigit(sql[at + 1]) != 0 ? "$" : Concat('$', ++count));
  }
  return sql;
}

std::string SetUp(const Server& server) {
  int64_t lease_ms = server.lease().count() / 1000;
  // A paused process loses the write lock with its lease. Every query of the catalog has an index,
  // which a plan that was made while its table was empty would go on ignoring.
  return Concat("SET search_path = ", Quote(server.schema(), '"'),
                "; SET idle_in_transaction_session_timeout = ", lease_ms,
                "; SET tcp_user_timeout = ", lease_ms, "; SET lock_timeout = ", 120'000 + lease_ms,
                "; SET statement_timeout = 0; SET enable_seqscan = off; SET jit = off"
                "; SET default_transaction_isolation = 'read committed'"
                "; SELECT set_config('synchronous_commit', 'on', false)"
                "  WHERE current_setting('synchronous_commit') = 'off'");
}

class Row final : public SqlRow {
 public:
  explicit Row(const PGresult* result) : result_(result) {}

 private:
  bool IsNull(int column) const override { return Pq().PQgetisnull(result_, 0, column) != 0; }
  int64_t Integer(int column) const override {
    std::string_view bytes = Bytes(column);
    uint64_t value = !bytes.empty() && static_cast<int8_t>(bytes[0]) < 0 ? UINT64_MAX : 0;
    for (char byte : bytes) value = value << 8U | static_cast<uint8_t>(byte);
    return static_cast<int64_t>(value);
  }
  std::string_view Bytes(int column) const override {
    return {Pq().PQgetvalue(result_, 0, column),
            static_cast<size_t>(Pq().PQgetlength(result_, 0, column))};
  }

  const PGresult* result_;
};

// Parameters in libpq's binary form.
struct Encoded {
  explicit Encoded(std::span<const SqlParameter> arguments) {
    numbers.reserve(arguments.size());
    for (const SqlParameter& argument : arguments) {
      if (const auto* number = std::get_if<int64_t>(&argument.value)) {
        Add(kBigint, {reinterpret_cast<char*>(&numbers.emplace_back(htobe64(*number))), 8});
      } else if (const auto* text = std::get_if<std::string_view>(&argument.value)) {
        Add(kBytea, *text);
      } else if (const auto* blob = std::get_if<SqlBytes>(&argument.value)) {
        Add(kBytea, blob->bytes);
      } else {
        Add(kUnknown, {});
      }
    }
  }

  void Add(Oid type, std::string_view bytes) {
    if (bytes.size() > kMaxValueBytes) throw LimitError("A record of the catalog is over 1 GB.");
    types.push_back(type);
    values.push_back(type == kUnknown ? nullptr : bytes.empty() ? "" : bytes.data());
    lengths.push_back(static_cast<int>(bytes.size()));
    formats.push_back(kBinary);
  }

  std::vector<uint64_t> numbers;
  std::vector<Oid> types;
  std::vector<const char*> values;
  std::vector<int> lengths;
  std::vector<int> formats;
};

}  // namespace

void Link::Open() {
  // The URL comes last, so that it overrides the rest.
  constexpr std::array<const char*, 7> kKeys = {"fallback_application_name",
                                                "connect_timeout",
                                                "keepalives_idle",
                                                "keepalives_interval",
                                                "tcp_user_timeout",
                                                "dbname",
                                                nullptr};
  std::array<const char*, 7> values = {"upwell", "10", "10", "5", "30000", server_->url().c_str()};
  prepared_.clear();
  handle_.reset(Pq().PQconnectdbParams(kKeys.data(), values.data(), /*expand_dbname=*/1));
  try {
    if (!is_open()) Fail(LastError());
    Pq().PQsetNoticeProcessor(handle_.get(), [](void*, const char*) {}, nullptr);
    RunScript(SetUp(*server_));
    Run(Concat("SELECT ", kNow), {}, [&, asked = SteadyNow()](const SqlRow& row) {
      Instant reading;
      row.Into(reading);
      server_->NoteTime(reading, asked);
    });
  } catch (const StorageError&) {
    handle_.reset();
    throw;
  }
  server_->NoteConnected();
}

void Link::Reopen() {
  while (!is_open()) {
    try {
      Open();
    } catch (const StorageError&) {
      if (!server_->ShouldTryAgain()) throw;
      std::this_thread::sleep_for(kRetryInterval);
    }
  }
}

int64_t Link::Run(const std::string& sql, std::span<const SqlParameter> arguments,
                  const RowHandler& on_row) {
  Encoded encoded(arguments);
  const std::string& name = Prepare(sql, encoded.types);
  int was_sent = Pq().PQsendQueryPrepared(handle_.get(), name.c_str(),
                                          static_cast<int>(arguments.size()), encoded.values.data(),
                                          encoded.lengths.data(), encoded.formats.data(), kBinary);
  // A table's whole history need not fit in memory.
  if (on_row) Pq().PQsetSingleRowMode(handle_.get());
  return Finish(was_sent, on_row);
}

void Link::RunScript(const std::string& sql) {
  Finish(Pq().PQsendQuery(handle_.get(), sql.c_str()), {});
}

bool Link::TakeNotifications() {
  if (Pq().PQconsumeInput(handle_.get()) == 0) Fail(LastError());
  bool has_any = false;
  for (; PGnotify* notification = Pq().PQnotifies(handle_.get()); has_any = true) {
    Pq().PQfreemem(notification);
  }
  return has_any;
}

const std::string& Link::Prepare(const std::string& sql, std::span<const Oid> types) {
  std::string key = sql;
  for (Oid type : types) key += static_cast<char>(type);
  auto found = prepared_.find(key);
  if (found != prepared_.end()) return found->second;
  std::string name = std::to_string(prepared_.size());
  Finish(Pq().PQsendPrepare(handle_.get(), name.c_str(), Translate(sql).c_str(),
                            static_cast<int>(types.size()), types.data()),
         {});
  return prepared_[key] = name;
}

// Reads every result, whatever goes wrong, so that the session can go on.
int64_t Link::Finish(int was_sent, const RowHandler& on_row) {
  if (was_sent == 0) Fail(LastError());
  std::string refusal;
  std::exception_ptr thrown;
  int64_t changed = 0;
  while (std::unique_ptr<PGresult, void (*)(PGresult*)> result{Pq().PQgetResult(handle_.get()),
                                                               Pq().PQclear}) {
    ExecStatusType status = Pq().PQresultStatus(result.get());
    if (status == PGRES_COMMAND_OK) {
      changed = std::strtoll(Pq().PQcmdTuples(result.get()), nullptr, 10);
    } else if (status == PGRES_SINGLE_TUPLE) {
      try {
        if (!thrown) on_row(Row(result.get()));
      } catch (...) {
        thrown = std::current_exception();
      }
    } else if (status != PGRES_TUPLES_OK && refusal.empty()) {
      const char* message = Pq().PQresultErrorField(result.get(), PG_DIAG_MESSAGE_PRIMARY);
      refusal = message != nullptr ? message : LastError();
    }
  }
  if (thrown) std::rethrow_exception(thrown);
  if (!refusal.empty()) Fail(refusal);
  return changed;
}

std::string Link::LastError() const {
  std::string message = Pq().PQerrorMessage(handle_.get());
  message = message.substr(0, message.find('\n'));
  return message.empty() ? "the connection was lost" : message;
}

void Link::Fail(const std::string& reason) const {
  throw StorageError(Concat("Could not use the catalog ", server_->name(), ": ", reason, "."));
}

}  // namespace upwell::postgres_catalog
