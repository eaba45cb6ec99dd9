#pragma once

#include <openssl/types.h>

#include <atomic>
#include <thread>

#include "server/config.h"
#include "server/http/exchange.h"
#include "server/socket.h"

namespace upwell::server::http {

// Serves the HTTP port until it is destroyed. Each connection has a thread of its own and carries
// one request.
class Listener {
 public:
  // Throws upwell::Error if it cannot have the port. `tls` may be null.
  Listener(const Config& config, SSL_CTX* tls, Handler handler);
  ~Listener();

  int port() const { return PortOf(listening_); }

 private:
  void AcceptClients();
  void Serve(Descriptor socket);

  const Config& config_;
  SSL_CTX* tls_;
  Handler handler_;
  Descriptor listening_;
  Descriptor stop_;
  std::atomic<int> clients_ = 0;
  std::thread acceptor_;
};

}  // namespace upwell::server::http
