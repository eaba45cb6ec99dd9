#include "derived/worker.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <system_error>
#include <utility>

#include "base/text.h"
#include "upwell/error.h"

namespace upwell {
namespace {

constexpr int kFirstPassedDescriptor = 3;
constexpr size_t kMailboxBytes = 8 << 20;

void RequireStarted(int error, const std::string& python) {
  if (error == 0) return;
  throw JobFailedError(Concat("Could not start ", python, ": ",
                              std::generic_category().message(error),
                              ". Set UPWELL_PYTHON_EXECUTABLE to a Python that has upwell."));
}

int Spawn(std::vector<std::string>& command, const std::vector<int>& passed, pid_t& process) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  // By way of free numbers, since one may have the number that another is to get.
  int count = static_cast<int>(passed.size());
  int spare = std::max(std::ranges::max(passed) + 1, kFirstPassedDescriptor + count);
  for (int i = 0; i < count; ++i) posix_spawn_file_actions_adddup2(&files, passed[i], spare + i);
  for (int i = 0; i < count; ++i) {
    posix_spawn_file_actions_adddup2(&files, spare + i, kFirstPassedDescriptor + i);
    posix_spawn_file_actions_addclose(&files, spare + i);
  }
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

std::vector<std::string> PythonCommand(std::string python, const std::string& module,
                                       const std::vector<std::string>& arguments) {
  if (python.empty()) {
    const char* named = std::getenv("UPWELL_PYTHON_EXECUTABLE");
    python = named != nullptr ? named : "python3";
  }
  std::vector<std::string> command = {std::move(python), "-P", "-m", "upwell." + module};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

Worker::Worker(std::vector<std::string> command) : parent_(getpid()) {
  const std::string& python = command.front();
  std::array<int, 2> ends{};
  RequireStarted(pipe2(ends.data(), O_CLOEXEC) == 0 ? 0 : errno, python);
  End lifeline;
  lifeline.number = ends[0];
  lifeline_.number = ends[1];
  End memory;
  memory.number = memfd_create("upwell-mailbox", MFD_CLOEXEC);
  RequireStarted(memory.number >= 0 && ftruncate(memory.number, kMailboxBytes) == 0 ? 0 : errno,
                 python);
  void* mapped = mmap(nullptr, kMailboxBytes, PROT_READ | PROT_WRITE, MAP_SHARED, memory.number, 0);
  RequireStarted(mapped == MAP_FAILED ? errno : 0, python);
  mapping_ = {mapped, [](void* bytes) { munmap(bytes, kMailboxBytes); }};
  mailbox_ = {static_cast<uint8_t*>(mapped), kMailboxBytes};
  RequireStarted(Spawn(command, {far_end_.number, lifeline.number, memory.number}, process_),
                 python);
  far_end_.Close();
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

std::string Worker::ExplainLoss(Monitor& monitor) {
  // An exiting Python closes its socket first. A moment's wait keeps its own exit status.
  for (int pause = 0; pause < 250 && !HasExited(); ++pause) monitor.Pause();
  return DescribeExit(Stop());
}

}  // namespace upwell
