#include "server/http/channel.h"

#include <openssl/bio.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <climits>

namespace upwell::server::http {

Channel::Channel(const Descriptor& socket, SSL_CTX* tls, const Descriptor& stop)
    : socket_(socket.get()),
      stop_(stop.get()),
      chain_(BIO_new_socket(socket_, BIO_NOCLOSE), BIO_free_all) {
  // The handshake happens within the first read or write.
  if (tls) chain_.reset(BIO_push(BIO_new_ssl(tls, /*client=*/0), chain_.release()));
}

// Closing with unread input would reset the connection, and the client could lose a refusal.
Channel::~Channel() {
  BIO_ssl_shutdown(chain_.get());
  shutdown(socket_, SHUT_WR);
  deadline_ = After(1);
  std::array<char, 16384> unread{};
  while (Wait(POLLIN) && recv(socket_, unread.data(), unread.size(), 0) > 0) {
  }
}

bool Channel::IsOverdue() const {
  pollfd stop{stop_, POLLIN, 0};
  return After(0) >= deadline_ || poll(&stop, 1, 0) > 0;
}

size_t Channel::Read(char* bytes, size_t size) {
  size_t done = 0;
  while (BIO_read_ex(chain_.get(), bytes, size, &done) != 1) {
    if (!WaitToRetry()) return 0;
  }
  return done;
}

bool Channel::Write(std::string_view bytes) {
  while (!bytes.empty()) {
    if (size_t done = 0; BIO_write_ex(chain_.get(), bytes.data(), bytes.size(), &done) == 1) {
      bytes.remove_prefix(done);
    } else if (!WaitToRetry()) {
      return false;
    }
  }
  return true;
}

bool Channel::WaitToRetry() const {
  return BIO_should_retry(chain_.get()) && Wait(BIO_should_read(chain_.get()) ? POLLIN : POLLOUT);
}

bool Channel::Wait(short events) const {
  std::array<pollfd, 2> watched = {{{socket_, events, 0}, {stop_, POLLIN, 0}}};
  while (!IsOverdue()) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline_ - After(0));
    poll(watched.data(), watched.size(), std::clamp<int64_t>(left.count(), 0, INT_MAX));
    if (watched[0].revents != 0) return true;
  }
  return false;
}

}  // namespace upwell::server::http
