#include "server/postgres/login.h"

#include "server/postgres/replies.h"
#include "server/postgres/scram.h"
#include "upwell/sqlstate.h"

namespace upwell::server::postgres {
namespace {

constexpr size_t kMaxLoginMessageBytes = 10'000;
constexpr double kSendSeconds = 1;

std::string_view Ask(Channel& channel, reply::LoginStep step, std::string_view data,
                     const Patience& patience) {
  reply::Authentication(channel.out(), step, data);
  channel.Flush(kSendSeconds);
  char type = channel.ReadType(patience);
  if (type == 'X') throw Disconnected();
  if (type != 'p') RefuseClient(sqlstate::kProtocolViolation, "Log in first, with SCRAM-SHA-256.");
  return channel.ReadBody(kMaxLoginMessageBytes, patience);
}

}  // namespace

std::variant<CancelKey, request::Startup> Greet(Channel& channel, SSL_CTX* tls,
                                                const Patience& patience) {
  // A client may ask for each of the two kinds of encryption.
  for (int turn = 0; turn < 3; ++turn) {
    Greeting greeting = ParseGreeting(channel.ReadBody(kMaxLoginMessageBytes, patience));
    if (const auto* key = std::get_if<CancelKey>(&greeting)) return *key;
    if (const auto* startup = std::get_if<request::Startup>(&greeting)) {
      if (tls != nullptr && !channel.has_tls()) {
        RefuseClient(sqlstate::kInvalidAuthorization,
                     "This server requires TLS. Connect with sslmode=require.");
      }
      if (startup->minor_version > 0 || !startup->protocol_options.empty()) {
        reply::NegotiateVersion(channel.out(), startup->protocol_options);
      }
      return *startup;
    }
    if (channel.has_tls()) break;
    if (tls != nullptr && std::holds_alternative<request::Tls>(greeting)) {
      channel.StartTls(*tls, patience);
    } else {
      channel.out() += 'N';
      channel.Flush(kSendSeconds);
    }
  }
  RefuseClient(sqlstate::kProtocolViolation, "A startup message was expected.");
}

Connection Authenticate(Channel& channel, Database& database, const std::string& user,
                        const Patience& patience) {
  using enum reply::LoginStep;
  PasswordVerifier verifier = database.VerifierOf(user);
  Scram scram(verifier, channel.ChannelBinding());
  std::string challenge =
      scram.Challenge(ParseSaslStart(Ask(channel, kSasl, scram.Mechanisms(), patience)));
  if (auto proof = scram.Verify(Ask(channel, kSaslContinue, challenge, patience))) {
    Connection connection = database.Connect({.user = user, .postgres = true});
    // The password may have changed while the client took its time.
    if (database.VerifierOf(user) == verifier) {
      reply::Authentication(channel.out(), kSaslFinal, *proof);
      return connection;
    }
  }
  RefuseClient(sqlstate::kInvalidPassword,
               "password authentication failed for user " + QuoteIdentifier(user));
}

}  // namespace upwell::server::postgres
