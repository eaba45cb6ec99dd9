#include "server/postgres/listener.h"

#include <malloc.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <array>
#include <system_error>

#include "server/log.h"
#include "server/postgres/login.h"
#include "server/postgres/session.h"
#include "server/random.h"
#include "upwell/sqlstate.h"

namespace upwell::server::postgres {
namespace {

constexpr std::chrono::milliseconds kTick{50};
constexpr double kTrimSeconds = 5;
// Long enough for a client that has just hung up to give back its place.
constexpr std::chrono::milliseconds kWaitForPlace{100};
// Sockets beyond max_connections, for logins and cancellations. Strangers can fill only these.
constexpr size_t kSpareSockets = 128;

LimitError TooManyClients(const std::string& reason) {
  return LimitError("Sorry, too many clients already: " + reason, sqlstate::kTooManyConnections);
}

// For a client that gets no thread.
void TurnAway(const Descriptor& socket) {
  std::string out;
  reply::Fatal(out, TooManyClients("too many connections are still logging in."));
  send(socket.get(), out.data(), out.size(), MSG_NOSIGNAL);
  Log(Level::kWarning, "client_refused",
      {{"address", PeerAddressOf(socket)},
       {"sqlstate", std::string(sqlstate::kTooManyConnections)}});
}

}  // namespace

Listener::Listener(Database& database, const Config& config, SSL_CTX* tls)
    : database_(database),
      config_(config),
      tls_(tls),
      listening_(Listen(config.host, config.port)),
      stop_(eventfd(0, EFD_CLOEXEC)) {
  if (stop_.get() < 0) throw LimitError("The process has too many open files.");
  watcher_ = std::thread([this] { Watch(); });
}

Listener::~Listener() {
  eventfd_write(stop_.get(), 1);
  watcher_.join();
  shutdown(listening_.get(), SHUT_RDWR);
  while (TendClients(/*is_stopping=*/true) > 0) std::this_thread::sleep_for(kTick / 5);
}

int64_t Listener::connection_count() const {
  std::scoped_lock lock(mutex_);
  return connection_count_;
}

void Listener::Watch() {
  std::array<pollfd, 2> watched = {{{listening_.get(), POLLIN}, {stop_.get(), POLLIN}}};
  Deadline next_trim = After(kTrimSeconds);
  for (bool has_clients = false; watched[1].revents == 0;) {
    poll(watched.data(), watched.size(), has_clients ? static_cast<int>(kTick.count()) : -1);
    // Many threads leave free pages in the middle of their heaps, which malloc would keep.
    if (After(0) >= next_trim) {
      malloc_trim(0);
      next_trim = After(kTrimSeconds);
    }
    has_clients = TendClients(/*is_stopping=*/false) > 0;
    if (watched[0].revents == 0) continue;
    AcceptClient();
    has_clients = true;
  }
}

void Listener::AcceptClient() {
  Descriptor socket = Accept(listening_);
  // It may be out of descriptors, and then the same client would wake it again at once.
  if (socket.get() < 0) return std::this_thread::sleep_for(kTick / 5);
  std::scoped_lock lock(mutex_);
  if (clients_.size() >= config_.max_connections + kSpareSockets) return TurnAway(socket);
  Client& client = clients_.emplace_back(std::move(socket));
  client.key.id = static_cast<int32_t>(++last_id_ & INT32_MAX);
  try {
    client.thread = std::thread([this, &client] { RunClient(client); });
  } catch (const std::system_error&) {
    TurnAway(client.socket);
    clients_.pop_back();
  }
}

size_t Listener::TendClients(bool is_stopping) {
  std::scoped_lock lock(mutex_);
  clients_.remove_if([](Client& client) {
    if (client.is_done) client.thread.join();
    return client.is_done;
  });
  std::vector<pollfd> sockets;
  for (const Client& client : clients_) sockets.push_back({client.socket.get(), POLLRDHUP});
  poll(sockets.data(), sockets.size(), 0);
  auto socket = sockets.begin();
  for (Client& client : clients_) {
    client.activity.Tick();
    if (socket++->revents != 0) client.activity.Request(Activity::Stop::kClientGone);
    if (is_stopping) client.activity.Request(Activity::Stop::kShutdown);
  }
  return clients_.size();
}

void Listener::RunClient(Client& client) noexcept {
  Channel channel(client.socket, stop_);
  std::string address = PeerAddressOf(client.socket);
  std::string user;
  auto refuse = [&](const Error& error) {
    reply::Fatal(channel.out(), error);
    std::string sqlstate = error.sqlstate();
    if (sqlstate == sqlstate::kAdminShutdown) return;
    Log(Level::kWarning, sqlstate == sqlstate::kInvalidPassword ? "login_failed" : "client_refused",
        {{"address", address}, {"user", user}, {"sqlstate", sqlstate}});
  };
  bool is_listening = true;
  try {
    Converse(client, channel, user);
  } catch (const Disconnected&) {
    is_listening = false;
  } catch (const Refusal& refusal) {
    refuse(refusal.error);
  } catch (const Error& error) {
    refuse(error);
  } catch (const std::exception& error) {
    refuse(StorageError(std::string("Internal error: ") + error.what(), sqlstate::kInternalError));
  }
  if (client.has_logged_in) {
    std::unique_lock lock(mutex_);
    --connection_count_;
    lock.unlock();
    place_freed_.notify_one();
    Log(Level::kInfo, "disconnected", {{"connection", int64_t{client.key.id}}, {"user", user}});
  }
  if (is_listening) channel.Finish();
  shutdown(client.socket.get(), SHUT_RDWR);
  std::scoped_lock lock(mutex_);
  client.is_done = true;
}

void Listener::Converse(Client& client, Channel& channel, std::string& user) {
  Patience patience{After(config_.login_timeout_seconds), sqlstate::kQueryCanceled,
                    "logging in for", "login-timeout-seconds"};
  std::variant<CancelKey, request::Startup> greeting = Greet(channel, tls_, patience);
  if (const auto* key = std::get_if<CancelKey>(&greeting)) return Cancel(*key);
  auto& startup = std::get<request::Startup>(greeting);
  Connection connection = Authenticate(channel, database_, startup.user, patience);
  // A name that failed to log in is not logged, since it is sometimes a password.
  user = startup.user;
  TakePlace(client);
  Log(Level::kInfo, "connected",
      {{"connection", int64_t{client.key.id}},
       {"user", user},
       {"address", PeerAddressOf(client.socket)},
       {"tls", channel.has_tls()}});
  reply::Authentication(channel.out(), reply::LoginStep::kOk);
  reply::ParameterStatus(channel.out(), "session_authorization", user);
  reply::ParameterStatus(channel.out(), "is_superuser",
                         connection.CurrentUser().value_or(User()).is_admin ? "on" : "off");
  Backend backend(database_, std::move(connection), std::move(startup));
  if (auto notice = backend.Configure()) reply::Notice(channel.out(), *notice);
  reply::BackendKey(channel.out(), client.key);
  Session(channel, backend, client.activity, config_).Serve();
}

void Listener::TakePlace(Client& client) {
  auto secret = static_cast<int32_t>(std::stoull(RandomToken(12), nullptr, 36));
  std::unique_lock lock(mutex_);
  if (!place_freed_.wait_for(lock, kWaitForPlace,
                             [&] { return connection_count_ < config_.max_connections; })) {
    throw TooManyClients("max-connections is " + std::to_string(config_.max_connections) + ".");
  }
  ++connection_count_;
  client.has_logged_in = true;
  client.key.secret = secret;
}

void Listener::Cancel(CancelKey key) {
  std::scoped_lock lock(mutex_);
  for (Client& client : clients_) {
    if (client.has_logged_in && client.key.id == key.id && client.key.secret == key.secret) {
      client.activity.Request(Activity::Stop::kCanceled);
    }
  }
}

}  // namespace upwell::server::postgres
