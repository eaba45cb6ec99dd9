#pragma once

#include <openssl/types.h>

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "server/config.h"
#include "server/postgres/activity.h"
#include "server/postgres/channel.h"
#include "server/postgres/requests.h"
#include "upwell/database.h"

namespace upwell::server::postgres {

// Serves PostgreSQL's protocol, with a thread for each client and one that accepts and watches
// them.
class Listener {
 public:
  // `database` and `tls`, which may be null, must outlive it. Throws upwell::Error if it cannot
  // listen.
  Listener(Database& database, const Config& config, SSL_CTX* tls);
  // Interrupts every statement, rolls back every transaction, and tells each client.
  ~Listener();

  int port() const { return PortOf(listening_); }
  // Clients that have logged in.
  int64_t connection_count() const;

 private:
  struct Client {
    explicit Client(Descriptor accepted) : socket(std::move(accepted)) {}

    Descriptor socket;
    CancelKey key;
    Activity activity;
    std::thread thread;
    bool has_logged_in = false;
    bool is_done = false;
  };

  void Watch();
  void AcceptClient();
  // Interrupts what has to stop, and frees the clients that are done. Returns how many remain.
  size_t TendClients(bool is_stopping);

  void RunClient(Client& client) noexcept;
  void Converse(Client& client, Channel& channel, std::string& user);
  void TakePlace(Client& client);
  void Cancel(CancelKey key);

  Database& database_;
  const Config config_;
  SSL_CTX* tls_;
  Descriptor listening_;
  Descriptor stop_;

  mutable std::mutex mutex_;
  std::condition_variable place_freed_;
  std::list<Client> clients_;
  int connection_count_ = 0;
  uint32_t last_id_ = 0;
  std::thread watcher_;
};

}  // namespace upwell::server::postgres
