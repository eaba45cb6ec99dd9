#pragma once

#include <openssl/types.h>

#include <exception>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "server/socket.h"
#include "upwell/error.h"

namespace upwell::server::postgres {

// Ends the connection, telling the client why. It is no upwell::Error, so that nothing takes it for
// the failure of a statement.
struct Refusal : std::exception {
  explicit Refusal(Error cause) : error(std::move(cause)) {}
  Error error;
};
[[noreturn]] void RefuseClient(std::string_view sqlstate, const std::string& message);
[[noreturn]] void RefuseForShutdown();

// Ends the connection when there is nobody to tell.
struct Disconnected : std::exception {};

// How long to wait for the client, and what to tell it then.
struct Patience {
  Deadline deadline;
  std::string_view sqlstate;
  const char* activity;
  const char* setting;
};

// The messages of one client, over TCP or TLS. Each wait ends when `stop` becomes readable.
class Channel {
 public:
  Channel(const Descriptor& socket, const Descriptor& stop);
  ~Channel();

  void StartTls(SSL_CTX& context, const Patience& patience);
  bool has_tls() const { return tls_ != nullptr; }
  // RFC 5929's tls-server-end-point. Empty without TLS, or if the certificate names no hash.
  std::string ChannelBinding() const;

  char ReadType(const Patience& patience);
  // Reads a length and that many bytes, which last until the next read.
  std::string_view ReadBody(size_t max_bytes, const Patience& patience);

  std::string& out() { return out_; }
  bool is_full() const;
  // The client may take `seconds` over each piece.
  void Flush(double seconds);
  // Sends what is left and waits briefly for the client to hang up. Closing on unread bytes would
  // reset the connection, and the client might never see its last message.
  void Finish() noexcept;

 private:
  std::string_view Read(size_t count, const Patience& patience);
  void Wait(int16_t events, const Patience& patience) const;
  // What to wait for after a call that moved nothing.
  int16_t AwaitedAfter(int64_t result, int16_t plain_events) const;

  int socket_;
  int stop_;
  std::unique_ptr<SSL, void (*)(SSL*)> tls_;
  std::string in_;
  size_t read_ = 0;
  std::string out_;
};

}  // namespace upwell::server::postgres
