#include "derived/worker.h"

#include <arrow/buffer.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <cstring>
#include <span>
#include <system_error>
#include <utility>

#include "base/text.h"
#include "storage/arrays.h"
#include "upwell/error.h"

namespace upwell {
namespace {

constexpr int kWorkerSocket = 3;
constexpr int kWorkerLifeline = 4;
constexpr int kPollMillis = 20;
constexpr int kSocketBytes = 4 << 20;

// A kind, then a little-endian length.
using Header = std::array<char, 1 + sizeof(int64_t)>;

void RequireStarted(int error, const std::string& python) {
  if (error == 0) return;
  throw JobFailedError(Concat("Could not start ", python, ": ",
                              std::generic_category().message(error),
                              ". Set UPWELL_PYTHON_EXECUTABLE to a Python that has upwell."));
}

int Spawn(std::vector<std::string>& command, int socket, int lifeline, pid_t& process) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  // By way of a free number, since either end may have the number that the other is to get.
  int spare = std::max({socket, lifeline, kWorkerLifeline}) + 1;
  posix_spawn_file_actions_adddup2(&files, lifeline, spare);
  posix_spawn_file_actions_adddup2(&files, socket, kWorkerSocket);
  posix_spawn_file_actions_adddup2(&files, spare, kWorkerLifeline);
  posix_spawn_file_actions_addclose(&files, spare);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  // In a group of its own it misses the terminal's Ctrl-C, and its children can be ended with it.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(), [](std::string& word) { return word.data(); });
  int error = posix_spawnp(&process, words[0], &files, &attributes, words.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

std::string DescribeExit(int status) {
  return WIFSIGNALED(status)
             ? Concat("The worker process was killed by signal ", WTERMSIG(status), " (",
                      strsignal(WTERMSIG(status)), ").")
             : Concat("The worker process exited with status ", WEXITSTATUS(status), ".");
}

}  // namespace

Worker::End::~End() { close(number); }

Worker::Worker(std::vector<std::string> command) : parent_(getpid()) {
  const std::string& python = command.front();
  auto keep = [&](int result, const std::array<int, 2>& ends, End& theirs, End& ours) {
    RequireStarted(result == 0 ? 0 : errno, python);
    theirs.number = ends[0];
    ours.number = ends[1];
  };
  std::array<int, 2> ends{};
  End socket;
  keep(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), ends, socket, socket_);
  for (int end : ends) setsockopt(end, SOL_SOCKET, SO_SNDBUF, &kSocketBytes, sizeof(int));
  End lifeline;
  keep(pipe2(ends.data(), O_CLOEXEC), ends, lifeline, lifeline_);
  RequireStarted(Spawn(command, socket.number, lifeline.number, process_), python);
}

Worker::~Worker() { Stop(); }

int Worker::Stop() {
  int status = 0;
  // A forked copy of this process must leave the worker to its parent.
  if (process_ == 0 || getpid() != parent_) return status;
  kill(-process_, SIGKILL);
  while (waitpid(process_, &status, 0) < 0 && errno == EINTR) {
  }
  process_ = 0;
  return status;
}

bool Worker::HasExited() const {
  siginfo_t info{};
  return waitid(P_PID, process_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

bool Worker::IsWaiting() const { return getpid() == parent_ && !HasExited(); }

template <typename Move>
void Worker::Transfer(int64_t size, int16_t readiness, const Patience& patience, const Move& move) {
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
    if (is_open && (poll(&wanted, 1, kPollMillis) != 0 || !HasExited())) continue;
    // An exiting Python closes its socket first. A moment's wait keeps its own exit status.
    for (int pause = 0; pause < 250 && !HasExited(); ++pause) patience.monitor.Pause();
    throw WorkerLost(DescribeExit(Stop()));
  }
}

void Worker::Send(Kind kind, const arrow::BufferVector& pieces, const Patience& patience) {
  Header header = {static_cast<char>(kind)};
  std::vector<iovec> parts = {{header.data(), sizeof(header)}};
  int64_t size = 0;
  for (const std::shared_ptr<arrow::Buffer>& piece : pieces) {
    size += piece->size();
    // Sending does not write to it.
    parts.push_back(
        {const_cast<uint8_t*>(piece->data()), static_cast<size_t>(piece->size())});  // NOLINT
  }
  std::memcpy(&header[1], &size, sizeof(size));
  std::span<iovec> left = parts;
  Transfer(size + std::ssize(header), POLLOUT, patience, [&](int64_t /*done*/) {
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

Worker::Frame Worker::Receive(const Patience& patience) {
  auto read = [&](char* bytes, int64_t size) {
    Transfer(size, POLLIN, patience, [&](int64_t done) {
      return recv(socket_.number, bytes + done, size - done, MSG_DONTWAIT);
    });
  };
  Header header{};
  read(header.data(), sizeof(header));
  Frame frame{Kind{header[0]}, nullptr};
  if (frame.kind != Kind::kReady && frame.kind != Kind::kValues && frame.kind != Kind::kFailed) {
    throw WorkerLost("The worker process sent something that is not a reply.");
  }
  int64_t size = 0;
  std::memcpy(&size, &header[1], sizeof(size));
  frame.bytes = Allocate(size);
  read(frame.bytes->mutable_data_as<char>(), size);
  return frame;
}

}  // namespace upwell
