#pragma once

#include <mutex>
#include <optional>

#include "server/socket.h"
#include "upwell/connection.h"

namespace upwell::server::postgres {

// How other threads stop what a session is running. Thread-safe.
class Activity {
 public:
  enum class Stop { kNone, kCanceled, kTimedOut, kClientGone, kShutdown };

  // While one of these lasts, the connection may be interrupted.
  class Work {
   public:
    Work(Activity& activity, const Connection& connection);
    Work(const Work&) = delete;
    ~Work();

   private:
    Activity& activity_;
  };

  // Gives the work under way so long from now. Zero means no limit.
  void SetTimeout(double seconds);
  // A cancellation that finds no work is forgotten. The end of the session is not.
  void Request(Stop reason);
  // To be called now and then. It enforces the timeout, and repeats an interruption that may have
  // come just before its statement began.
  void Tick();
  // Throws what the client should hear, if the work was asked to stop.
  void ThrowIfStopped() const;

 private:
  mutable std::mutex mutex_;
  std::optional<Connection> working_;
  std::optional<Deadline> deadline_;
  Stop reason_ = Stop::kNone;
};

}  // namespace upwell::server::postgres
