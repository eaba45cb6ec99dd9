#include "server/postgres/channel.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "server/postgres/bytes.h"
#include "server/postgres/requests.h"
#include "upwell/sqlstate.h"

namespace upwell::server::postgres {
namespace {

constexpr size_t kPieceBytes = 64 << 10;
// A buffer that one large message has grown is given back.
constexpr size_t kKeptBytes = 4 * kPieceBytes;
constexpr double kFarewellSeconds = 1;

}  // namespace

void RefuseClient(std::string_view sqlstate, const std::string& message) {
  throw Refusal(LimitError(message, sqlstate));
}

void RefuseForShutdown() { RefuseClient(sqlstate::kAdminShutdown, "The server is stopping."); }

Channel::Channel(const Descriptor& socket, const Descriptor& stop)
    : socket_(socket.get()), stop_(stop.get()), tls_(nullptr, SSL_free) {}

Channel::~Channel() = default;

void Channel::Wait(int16_t events, const Patience& patience) const {
  std::array<pollfd, 2> watched = {{{socket_, events}, {stop_, POLLIN}}};
  while (watched[0].revents == 0) {
    auto left = std::chrono::ceil<std::chrono::milliseconds>(patience.deadline - After(0)).count();
    if (left <= 0) {
      RefuseClient(patience.sqlstate, std::string("The connection was closed after ") +
                                          patience.activity + " longer than " + patience.setting +
                                          ".");
    }
    poll(watched.data(), watched.size(), static_cast<int>(std::min<int64_t>(left, INT32_MAX)));
    if (watched[1].revents != 0) RefuseForShutdown();
  }
}

int16_t Channel::AwaitedAfter(int64_t result, int16_t plain_events) const {
  if (!tls_) {
    if (result < 0 && (errno == EAGAIN || errno == EINTR)) return plain_events;
    throw Disconnected();
  }
  int error = SSL_get_error(tls_.get(), static_cast<int>(result));
  if (error == SSL_ERROR_WANT_READ) return POLLIN;
  if (error == SSL_ERROR_WANT_WRITE) return POLLOUT;
  throw Disconnected();
}

void Channel::StartTls(SSL_CTX& context, const Patience& patience) {
  // They were not encrypted, so anyone on the path could have put them there.
  if (read_ < in_.size())
    RefuseClient(sqlstate::kProtocolViolation, "Data came ahead of the TLS handshake.");
  out_ += 'S';
  Flush(kFarewellSeconds);
  tls_.reset(SSL_new(&context));
  if (!tls_ || SSL_set_fd(tls_.get(), socket_) != 1) throw Disconnected();
  SSL_set_mode(tls_.get(), SSL_MODE_ENABLE_PARTIAL_WRITE);
  try {
    for (int result = 0; (result = SSL_accept(tls_.get())) != 1;) {
      Wait(AwaitedAfter(result, POLLIN), patience);
    }
  } catch (const Refusal&) {
    throw Disconnected();
  }
}

std::string Channel::ChannelBinding() const {
  X509* certificate = tls_ ? SSL_get_certificate(tls_.get()) : nullptr;
  int hash = NID_undef;
  if (certificate != nullptr)
    X509_get_signature_info(certificate, &hash, nullptr, nullptr, nullptr);
  if (hash == NID_md5 || hash == NID_sha1) hash = NID_sha256;
  const EVP_MD* method = EVP_get_digestbynid(hash);
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  if (method != nullptr) X509_digest(certificate, method, digest.data(), &size);
  return {digest.begin(), digest.begin() + size};
}

std::string_view Channel::Read(size_t count, const Patience& patience) {
  if (in_.size() - read_ < count) {
    in_.erase(0, std::exchange(read_, 0));
    if (in_.capacity() > kKeptBytes) in_.shrink_to_fit();
  }
  // The buffer grows with the bytes that arrive, not with the length that was claimed.
  for (int16_t awaited = POLLIN; in_.size() - read_ < count;) {
    if (!tls_ || SSL_pending(tls_.get()) == 0) Wait(awaited, patience);
    std::array<char, kPieceBytes> piece;
    if (tls_) ERR_clear_error();
    int64_t size = tls_ ? SSL_read(tls_.get(), piece.data(), piece.size())
                        : recv(socket_, piece.data(), piece.size(), 0);
    awaited = size > 0 ? int16_t{POLLIN} : AwaitedAfter(size, POLLIN);
    if (size > 0) in_.append(piece.data(), size);
  }
  return std::string_view(in_).substr(std::exchange(read_, read_ + count), count);
}

char Channel::ReadType(const Patience& patience) { return Read(1, patience).front(); }

std::string_view Channel::ReadBody(size_t max_bytes, const Patience& patience) {
  auto length = ByteReader(Read(4, patience), "", sqlstate::kProtocolViolation).Number<uint32_t>();
  if (length < 4) RefuseClient(sqlstate::kProtocolViolation, "A message's length is not valid.");
  if (length > max_bytes) {
    // libpq drops the reason if it learns of the end while it is still sending.
    try {
      Patience brief{After(kFarewellSeconds), "", "", ""};
      for (size_t left = length - 4; left > 0;)
        left -= Read(std::min(left, kPieceBytes), brief).size();
    } catch (const Refusal&) {  // NOLINT(bugprone-empty-catch): the size is the better reason.
    }
    RefuseClient(sqlstate::kLimitExceeded, "A message of " + std::to_string(length) +
                                               " bytes is too large. The limit is " +
                                               std::to_string(max_bytes) + " bytes.");
  }
  return Read(length - 4, patience);
}

bool Channel::is_full() const { return out_.size() >= kPieceBytes; }

void Channel::Flush(double seconds) {
  try {
    for (std::string_view rest = out_; !rest.empty();) {
      int size = static_cast<int>(std::min(rest.size(), kKeptBytes));
      if (tls_) ERR_clear_error();
      int64_t sent = tls_ ? SSL_write(tls_.get(), rest.data(), size)
                          : send(socket_, rest.data(), size, MSG_NOSIGNAL);
      if (sent > 0) {
        rest.remove_prefix(sent);
      } else {
        Wait(AwaitedAfter(sent, POLLOUT), {After(seconds), "", "", ""});
      }
    }
  } catch (const Refusal&) {
    // A client that does not read cannot be told.
    throw Disconnected();
  }
  out_.clear();
  if (out_.capacity() > kKeptBytes) out_.shrink_to_fit();
}

void Channel::Finish() noexcept {
  try {
    Flush(kFarewellSeconds);
    if (tls_) SSL_shutdown(tls_.get());
    tls_.reset();
    shutdown(socket_, SHUT_WR);
    for (Patience patience{After(kFarewellSeconds), "", "", ""};;) Read(kPieceBytes, patience);
  } catch (...) {
    return;
  }
}

}  // namespace upwell::server::postgres
