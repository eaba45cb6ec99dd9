#include "server/http/listener.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <array>
#include <future>
#include <list>
#include <system_error>
#include <utility>

#include "server/log.h"
#include "upwell/error.h"

namespace upwell::server::http {
namespace {

// Beyond the limit, for telling clients so and for waiting until they have read their answers.
constexpr size_t kSpareThreads = 128;

}  // namespace

Listener::Listener(const Config& config, SSL_CTX* tls, Handler handler)
    : config_(config),
      tls_(tls),
      handler_(std::move(handler)),
      listening_(Listen(config.host, config.http_port)),
      stop_(eventfd(0, EFD_CLOEXEC)) {
  if (stop_.get() < 0) throw LimitError("The process has too many open files.");
  acceptor_ = std::thread([this] { AcceptClients(); });
}

Listener::~Listener() {
  eventfd_write(stop_.get(), 1);
  acceptor_.join();
}

void Listener::AcceptClients() {
  std::list<std::future<void>> threads;  // Destroying one waits for it.
  std::array<pollfd, 2> watched = {{{listening_.get(), POLLIN}, {stop_.get(), POLLIN}}};
  while (poll(watched.data(), watched.size(), -1) < 0 || watched[1].revents == 0) {
    Descriptor socket = Accept(listening_);
    if (socket.get() < 0) {
      // It may be out of descriptors, and then the same client would wake it again at once.
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      continue;
    }
    threads.remove_if([](const std::future<void>& thread) {
      return thread.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    if (threads.size() >= config_.http_max_connections + kSpareThreads) continue;
    try {
      threads.push_back(std::async(std::launch::async, &Listener::Serve, this, std::move(socket)));
    } catch (const std::system_error& error) {
      Log(Level::kError, "http_request_failed", {{"reason", std::string(error.what())}});
    }
  }
}

void Listener::Serve(Descriptor socket) {  // NOLINT(performance-unnecessary-value-param): it closes
  const Request request{.peer = PeerAddressOf(socket), .local_port = port()};
  Channel channel(socket, tls_, stop_);
  if (++clients_ > config_.http_max_connections) {
    --clients_;
    Log(Level::kWarning, "http_connection_refused", {{"address", request.peer}});
    AnswerAtOnce(channel, ErrorResponse(503, "Too many connections for --http-max-connections."));
    return;
  }
  Exchange(channel, request, config_.http_timeout_seconds, handler_);
  --clients_;
}

}  // namespace upwell::server::http
