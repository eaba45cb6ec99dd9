#include "server/postgres/session.h"

#include "upwell/sqlstate.h"

namespace upwell::server::postgres {
namespace {

using reply::Signal;

std::string TagOf(const Portal& portal, int64_t rows_sent) {
  const std::string& command = portal.command;
  std::string count = " " + std::to_string(portal.rows_changed.value_or(rows_sent));
  if (command == "INSERT") return "INSERT 0" + count;
  if (command == "CREATE TABLE" && portal.rows_changed) return "SELECT" + count;
  for (const char* counted : {"SELECT", "UPDATE", "DELETE", "MERGE", "COPY", "FETCH", "MOVE"}) {
    if (command == counted) return command + count;
  }
  return command;
}

Fields FieldsOf(const Portal& portal) { return portal.rows ? portal.rows->fields() : Fields(); }

void CheckFormats(const Portal& portal, const Fields& fields) {
  if (fields.empty() || portal.formats.Fits(fields.size())) return;
  throw DataError("The result formats are not one for each column.", sqlstate::kProtocolViolation);
}

}  // namespace

Session::Session(Channel& channel, Backend& backend, Activity& activity, const Config& config)
    : channel_(channel),
      out_(channel.out()),
      backend_(backend),
      activity_(activity),
      config_(config) {}

void Session::Serve() {
  Handle(request::Sync());
  while (!std::holds_alternative<request::Terminate>(Peek())) {
    Request request = Next();
    if (is_skipping_ && !std::holds_alternative<request::Sync>(request)) continue;
    std::visit([this](const auto& message) { Handle(message); }, request);
    if (channel_.is_full()) Flush();
  }
}

const Request& Session::Peek() {
  if (peeked_) return *peeked_;
  Patience patience =
      awaits_sync_ || backend_.connection().InTransaction()
          ? Patience{After(config_.idle_in_transaction_timeout_seconds),
                     sqlstate::kIdleInTransactionTimeout, "being idle in a transaction",
                     "idle-in-transaction-timeout-seconds"}
          : Patience{After(config_.idle_timeout_seconds), sqlstate::kIdleSessionTimeout,
                     "being idle", "idle-timeout-seconds"};
  char type = channel_.ReadType(patience);
  return peeked_.emplace(
      ParseRequest(type, channel_.ReadBody(config_.max_message_bytes, patience)));
}

Request Session::Next() {
  Peek();
  return *std::exchange(peeked_, std::nullopt);
}

// A client that stops reading holds a snapshot, as one that is idle in a transaction does.
void Session::Flush() { channel_.Flush(config_.idle_in_transaction_timeout_seconds); }

template <typename Work>
bool Session::Attempt(const Work& work) {
  try {
    Activity::Work working(activity_, backend_.connection());
    activity_.SetTimeout(backend_.settings().statement_timeout_seconds());
    try {
      work();
    } catch (const InterruptedError&) {
      activity_.ThrowIfStopped();
      throw;
    }
    return true;
  } catch (const Error& error) {
    reply::Failure(out_, error);
  } catch (const std::bad_alloc&) {
    reply::Failure(out_, LimitError("The server ran out of memory.", sqlstate::kOutOfMemory));
  }
  backend_.Fail();
  return false;
}

template <typename Work>
void Session::Extended(const Work& work) {
  is_skipping_ = !Attempt(work);
  if (is_skipping_) Flush();
}

void Session::Handle(const request::Query& query) {
  backend_.Close({true, ""});
  backend_.Close({false, ""});
  Attempt([&] {
    std::vector<PostgresStatement> statements = TranslatePostgres(query.sql);
    if (statements.empty()) reply::Empty(out_, Signal::kEmptyQuery);
    if (statements.size() > 1) backend_.BeginBatch();
    for (PostgresStatement& statement : statements) {
      activity_.ThrowIfStopped();
      activity_.SetTimeout(backend_.settings().statement_timeout_seconds());
      bool is_last = &statement == &statements.back();
      Portal portal{std::make_shared<Prepared>(std::move(statement))};
      backend_.Start(portal);
      if (Fields fields = FieldsOf(portal); !fields.empty()) Describe(portal, fields);
      std::string tag = *SendRows(portal, INT64_MAX);
      // The last tag tells the client that all of it has been committed.
      if (is_last) backend_.EndBatch();
      Complete(tag);
      if (channel_.is_full()) Flush();
    }
  });
  Handle(request::Sync());
}

void Session::Handle(const request::Parse& parse) {
  Extended([&] {
    if (parse.name.empty()) backend_.Close({false, ""});
    backend_.AddStatement(parse.name, std::make_shared<Prepared>(parse));
    reply::Empty(out_, Signal::kParseComplete);
  });
}

void Session::Handle(const request::Bind& bind) {
  Extended([&] {
    if (bind.portal.empty()) backend_.Close({true, ""});
    PreparedPtr prepared = backend_.FindStatement(bind.statement);
    if (prepared->NeedsTypes(bind)) backend_.Describe(*prepared);
    backend_.AddPortal(bind.portal, std::make_shared<Portal>(Portal{prepared, prepared->Read(bind),
                                                                    bind.result_formats}));
    reply::Empty(out_, Signal::kBindComplete);
  });
}

void Session::Handle(const request::Describe& describe) {
  // Running a statement describes it too, and saves planning it twice. Looking ahead is safe: the
  // client can expect no answer until it sends Flush or Sync.
  const auto* execute = describe.is_portal ? std::get_if<request::Execute>(&Peek()) : nullptr;
  if (execute != nullptr && execute->portal == describe.name) {
    return Run(describe.name, std::get<request::Execute>(Next()).max_rows, /*describes=*/true);
  }
  Extended([&] {
    if (describe.is_portal) {
      PortalPtr portal = backend_.FindPortal(describe.name);
      return Describe(
          *portal, portal->has_started ? FieldsOf(*portal) : backend_.Describe(*portal->prepared));
    }
    PreparedPtr prepared = backend_.FindStatement(describe.name);
    Fields fields = backend_.Describe(*prepared);
    reply::ParameterDescription(out_, prepared->parameter_oids());
    reply::RowDescription(out_, fields, {});
    prepared->NoteDescribed(std::move(fields));
  });
}

void Session::Describe(Portal& portal, const Fields& fields) {
  CheckFormats(portal, fields);
  reply::RowDescription(out_, fields, portal.formats);
  portal.prepared->NoteDescribed(fields);
}

void Session::Handle(const request::Close& close) {
  backend_.Close(close);
  reply::Empty(out_, Signal::kCloseComplete);
}

void Session::Handle(const request::Execute& execute) {
  Run(execute.portal, execute.max_rows, /*describes=*/false);
}

void Session::Run(const std::string& portal_name, int64_t max_rows, bool describes) {
  // All statements up to a Sync are one transaction, which a lone one is by itself.
  if (!std::holds_alternative<request::Sync>(Peek())) backend_.BeginBatch();
  awaits_sync_ = true;
  Extended([&] {
    activity_.ThrowIfStopped();
    PortalPtr portal = backend_.FindPortal(portal_name);
    bool is_first_run = !portal->has_started;
    backend_.Start(*portal);
    if (describes) {
      Describe(*portal, FieldsOf(*portal));
    } else if (is_first_run && portal->command == "SELECT" && portal->prepared->described()) {
      portal->rows->ConformTo(*portal->prepared->described());
    }
    CheckFormats(*portal, FieldsOf(*portal));
    std::optional<std::string> tag = SendRows(*portal, max_rows);
    tag ? Complete(*tag) : reply::Empty(out_, Signal::kPortalSuspended);
  });
}

std::optional<std::string> Session::SendRows(Portal& portal, int64_t max_rows) {
  if (!portal.rows) return TagOf(portal, 0);
  int64_t sent = 0;
  for (; sent < max_rows && portal.rows_allowed > 0; ++sent, --portal.rows_allowed) {
    if (!portal.rows->AppendNext(out_, portal.formats)) break;
    if (channel_.is_full()) Flush();
  }
  for (const std::string& notice : portal.rows->TakeNotices()) {
    if (backend_.settings().wants_notices()) reply::Notice(out_, notice);
  }
  return sent == max_rows ? std::nullopt : std::optional(TagOf(portal, sent));
}

void Session::Complete(const std::string& tag) {
  tag.empty() ? reply::Empty(out_, Signal::kEmptyQuery) : reply::CommandComplete(out_, tag);
}

void Session::Handle(request::Flush /*flush*/) { Flush(); }

void Session::Handle(request::Sync /*sync*/) {
  is_skipping_ = awaits_sync_ = false;
  // If committing fails, the batch still has to be closed.
  if (!Attempt([&] { backend_.EndBatch(); })) backend_.EndBatch();
  backend_.settings().Report(out_);
  reply::Ready(out_, backend_.connection().transaction_state());
  Flush();
}

void Session::Handle(request::FunctionCall /*call*/) {
  Attempt([] {
    throw InvalidStatementError("Call functions through SELECT.", sqlstate::kFeatureNotSupported);
  });
  Handle(request::Sync());
}

}  // namespace upwell::server::postgres
