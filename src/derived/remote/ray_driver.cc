#include "derived/remote/ray_driver.h"

#include <arrow/buffer.h>

#include <future>
#include <locale>
#include <sstream>

#include "base/text.h"
#include "derived/function_definition.h"
#include "upwell/sqlstate.h"

namespace upwell {
namespace {

using Kind = Channel::Kind;
using std::chrono::steady_clock;

constexpr std::chrono::seconds kNodesLife{1};

std::vector<Resources> ParseNodes(const std::string& text) {
  std::istringstream lines(text);
  lines.imbue(std::locale::classic());
  std::vector<Resources> nodes;
  for (Resources node; lines >> node.cpus >> node.gpus;) nodes.push_back(node);
  return nodes;
}

}  // namespace

void FailToUseRay(const std::string& reason) {
  throw JobFailedError(Concat("The setting executor is 'ray', but Ray could not be used. No row is "
                              "to blame.\n",
                              reason),
                       sqlstate::kCouldNotLoad);
}

RayDriver::RayDriver(const Options& options)
    : command_(PythonCommand(options.python_executable, "_ray_driver", options.python_path)),
      get_arguments_(options.ray_arguments) {}

std::unique_ptr<Channel> RayDriver::Open(Monitor& monitor) {
  // On another thread, since Python would run its signal handlers in a call on the main one.
  std::string arguments =
      get_arguments_ ? std::async(std::launch::async, std::cref(get_arguments_)).get() : "{}";
  std::scoped_lock lock(mutex_);
  if (!process_ || !process_->IsWaiting() || arguments != arguments_) {
    process_.reset();
    std::unique_ptr<Worker> process;
    try {
      process = std::make_unique<Worker>(command_);
    } catch (const JobFailedError& error) {
      FailToUseRay(error.what());
    }
    process->Send(Kind::kLoad, {arrow::Buffer::FromString(arguments)}, {monitor});
    process_ = std::move(process);
    arguments_ = std::move(arguments);
  }
  auto channel = std::make_unique<Channel>();
  process_->Pass(*channel, {monitor});
  return channel;
}

std::vector<Resources> RayDriver::Nodes(Monitor& monitor) {
  if (std::scoped_lock lock(mutex_); steady_clock::now() < nodes_expire_) return nodes_;
  Channel::Frame reply{Channel::Kind::kFailed, nullptr};
  // A process that has been connected may have ended with its cluster, or have just been replaced.
  for (int attempt = 0; !reply.bytes; ++attempt) {
    try {
      std::unique_ptr<Channel> channel = Open(monitor);
      channel->Send(Kind::kNodes, {}, {monitor});
      reply = channel->Receive({monitor});
    } catch (const WorkerLost&) {
      if (attempt < 2) continue;
      FailToUseRay(Concat("The process that connects to it, ", command_.front(),
                          ", ended. It needs the packages upwell and ray."));
    }
  }
  std::scoped_lock lock(mutex_);
  if (reply.kind != Kind::kValues) {
    process_.reset();
    FailToUseRay(reply.bytes->ToString());
  }
  nodes_ = ParseNodes(reply.bytes->ToString());
  nodes_expire_ = steady_clock::now() + kNodesLife;
  return nodes_;
}

void RayDriver::ForgetNodes() {
  std::scoped_lock lock(mutex_);
  nodes_expire_ = {};
}

std::unique_ptr<Channel> RayDriver::StartWorker(Resources resources, Monitor& monitor) {
  std::unique_ptr<Channel> channel = Open(monitor);
  channel->Send(Kind::kStartWorker,
                {arrow::Buffer::FromString(Concat(resources.cpus, " ", resources.gpus))},
                {monitor});
  return channel;
}

}  // namespace upwell
