#include "derived/channel.h"

#include <arrow/buffer.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>
#include <span>
#include <system_error>
#include <utility>
#include <vector>

#include "storage/arrays.h"
#include "upwell/error.h"

namespace upwell {
namespace {

constexpr int kSocketBytes = 4 << 20;

// A kind, then a little-endian length.
using Header = std::array<char, 1 + sizeof(int64_t)>;

}  // namespace

void Channel::End::Close() {
  if (number >= 0) close(std::exchange(number, -1));
}

Channel::Channel() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw JobFailedError(
        "Could not make a socket for a worker: " + std::generic_category().message(errno) + ".");
  }
  far_end_.number = ends[0];
  socket_.number = ends[1];
  for (int end : ends) setsockopt(end, SOL_SOCKET, SO_SNDBUF, &kSocketBytes, sizeof(int));
}

std::string Channel::ExplainLoss(Monitor& /*monitor*/) { return "The connection was closed."; }

void Channel::HangUp() const { shutdown(socket_.number, SHUT_RDWR); }

template <typename Move>
void Channel::Transfer(int64_t size, int16_t readiness, const Patience& patience,
                       const Move& move) {
  for (int64_t done = 0; done < size;) {
    ssize_t moved = move(done);
    if (moved > 0) {
      done += moved;
      continue;
    }
    bool is_open = moved < 0 && (errno == EAGAIN || errno == EINTR);
    patience.monitor.Check();
    if (patience.deadline && std::chrono::steady_clock::now() > *patience.deadline) {
      throw WorkerLost("The call timed out: it took longer than row_timeout_seconds.");
    }
    pollfd wanted{socket_.number, readiness, 0};
    if (is_open && (poll(&wanted, 1, Monitor::kCheckInterval.count()) != 0 || !HasExited()))
      continue;
    throw WorkerLost(ExplainLoss(patience.monitor));
  }
}

void Channel::Send(Kind kind, const arrow::BufferVector& pieces, const Patience& patience) {
  Header header = {static_cast<char>(kind)};
  std::vector<iovec> parts = {{header.data(), sizeof(header)}};
  int64_t size = 0;
  for (const std::shared_ptr<arrow::Buffer>& piece : pieces) size += piece->size();
  bool by_mailbox = kind == Kind::kCall && std::exchange(is_mailbox_free_, false) &&
                    size <= std::ssize(mailbox_) / 2;
  if (by_mailbox) header[0] = static_cast<char>(Kind::kCallByMailbox);
  uint8_t* next = mailbox_.data();
  for (const std::shared_ptr<arrow::Buffer>& piece : pieces) {
    if (by_mailbox) {
      next = std::copy_n(piece->data(), piece->size(), next);
    } else {
      // Sending does not write to it.
      parts.push_back(
          {const_cast<uint8_t*>(piece->data()), static_cast<size_t>(piece->size())});  // NOLINT
    }
  }
  std::memcpy(&header[1], &size, sizeof(size));
  std::span<iovec> left = parts;
  Transfer((by_mailbox ? 0 : size) + std::ssize(header), POLLOUT, patience, [&](int64_t /*done*/) {
    msghdr message{.msg_iov = left.data(), .msg_iovlen = std::min<size_t>(left.size(), IOV_MAX)};
    ssize_t sent = sendmsg(socket_.number, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
    for (size_t rest = std::max<ssize_t>(sent, 0); rest > 0;) {
      size_t count = std::min(rest, left[0].iov_len);
      left[0] = {static_cast<char*>(left[0].iov_base) + count, left[0].iov_len - count};
      if (left[0].iov_len == 0) left = left.subspan(1);
      rest -= count;
    }
    return sent;
  });
}

Channel::Frame Channel::Receive(const Patience& patience) {
  auto read = [&](char* bytes, int64_t size) {
    Transfer(size, POLLIN, patience, [&](int64_t done) {
      return recv(socket_.number, bytes + done, size - done, MSG_DONTWAIT);
    });
  };
  Header header{};
  read(header.data(), sizeof(header));
  Frame frame{Kind{header[0]}, nullptr};
  int64_t size = 0;
  std::memcpy(&size, &header[1], sizeof(size));
  std::span<uint8_t> values = mailbox_.subspan(mailbox_.size() / 2);
  if (frame.kind == Kind::kValuesByMailbox && size > 0 && size <= std::ssize(values)) {
    frame = {Kind::kValues, Allocate(size)};
    std::copy_n(values.data(), size, frame.bytes->mutable_data());
    is_mailbox_free_ = true;
    return frame;
  }
  if (frame.kind != Kind::kReady && frame.kind != Kind::kValues && frame.kind != Kind::kFailed) {
    throw WorkerLost("The worker process sent something that is not a reply.");
  }
  frame.bytes = Allocate(size);
  read(frame.bytes->mutable_data_as<char>(), size);
  return frame;
}

void Channel::Pass(Channel& other, const Patience& patience) {
  // A descriptor travels with at least one byte.
  char byte = 0;
  iovec part{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{.msg_iov = &part,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  cmsghdr* header = CMSG_FIRSTHDR(&message);
  header->cmsg_len = CMSG_LEN(sizeof(int));
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(header), &other.far_end_.number, sizeof(int));
  Transfer(1, POLLOUT, patience, [&](int64_t /*done*/) {
    return sendmsg(socket_.number, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
  });
  other.far_end_.Close();
}

}  // namespace upwell
