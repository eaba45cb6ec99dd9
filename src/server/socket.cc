#include "server/socket.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <memory>
#include <system_error>

#include "upwell/error.h"

namespace upwell::server {
namespace {

void SetOption(const Descriptor& socket, int level, int name, int value) {
  setsockopt(socket.get(), level, name, &value, sizeof(value));
}

// The host and the port.
std::pair<std::string, std::string> AddressOf(const Descriptor& socket,
                                              decltype(getsockname)& read) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof(storage);
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (read(socket.get(), address, &size) == 0) {
    getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(),
                NI_NUMERICHOST | NI_NUMERICSERV);
  }
  return {host.data(), port.data()};
}

}  // namespace

Deadline After(double seconds) {
  constexpr double kForever = 1e9;
  return std::chrono::steady_clock::now() +
         std::chrono::duration_cast<Deadline::duration>(
             std::chrono::duration<double>(std::min(seconds, kForever)));
}

Descriptor Listen(const std::string& host, int port) {
  auto fail = [&](const std::string& reason) {
    return StorageError("Could not listen on " + host + ", port " + std::to_string(port) + ": " +
                        reason + ".");
  };
  addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (int code = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found)) {
    throw fail(gai_strerror(code));
  }
  std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> address(found, freeaddrinfo);
  Descriptor listening(socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  SetOption(listening, SOL_SOCKET, SO_REUSEADDR, 1);
  if (bind(listening.get(), address->ai_addr, address->ai_addrlen) != 0 ||
      listen(listening.get(), SOMAXCONN) != 0) {
    throw fail(std::generic_category().message(errno));
  }
  return listening;
}

int PortOf(const Descriptor& socket) { return std::stoi(AddressOf(socket, getsockname).second); }

Descriptor Accept(const Descriptor& listening) {
  Descriptor socket(accept4(listening.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (socket.get() < 0) return socket;
  SetOption(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  // A machine that goes away without a word is noticed in about a minute.
  SetOption(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  SetOption(socket, IPPROTO_TCP, TCP_KEEPIDLE, 30);
  SetOption(socket, IPPROTO_TCP, TCP_KEEPINTVL, 10);
  SetOption(socket, IPPROTO_TCP, TCP_KEEPCNT, 3);
  return socket;
}

std::string PeerAddressOf(const Descriptor& socket) { return AddressOf(socket, getpeername).first; }

}  // namespace upwell::server
