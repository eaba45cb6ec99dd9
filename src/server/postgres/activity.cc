#include "server/postgres/activity.h"

#include <algorithm>

#include "server/postgres/channel.h"

namespace upwell::server::postgres {

Activity::Work::Work(Activity& activity, const Connection& connection) : activity_(activity) {
  std::scoped_lock lock(activity_.mutex_);
  activity_.working_ = connection;
}

Activity::Work::~Work() {
  std::scoped_lock lock(activity_.mutex_);
  activity_.working_.reset();
  activity_.deadline_.reset();
  if (activity_.reason_ < Stop::kClientGone) activity_.reason_ = Stop::kNone;
}

void Activity::SetTimeout(double seconds) {
  std::scoped_lock lock(mutex_);
  deadline_ = seconds > 0 ? std::optional(After(seconds)) : std::nullopt;
}

void Activity::Request(Stop reason) {
  std::scoped_lock lock(mutex_);
  if (reason <= reason_ || (!working_ && reason < Stop::kClientGone)) return;
  reason_ = reason;
  if (working_) working_->Interrupt();
}

void Activity::Tick() {
  std::scoped_lock lock(mutex_);
  if (deadline_ && After(0) >= *deadline_) reason_ = std::max(reason_, Stop::kTimedOut);
  if (working_ && reason_ != Stop::kNone) working_->Interrupt();
}

void Activity::ThrowIfStopped() const {
  std::scoped_lock lock(mutex_);
  switch (reason_) {
    case Stop::kNone:
      return;
    case Stop::kCanceled:
      throw InterruptedError("canceling statement due to user request");
    case Stop::kTimedOut:
      throw InterruptedError("canceling statement due to statement timeout");
    case Stop::kClientGone:
      throw Disconnected();
    case Stop::kShutdown:
      RefuseForShutdown();
  }
}

}  // namespace upwell::server::postgres
