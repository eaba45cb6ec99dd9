#pragma once

#include <optional>
#include <string>

#include "derived/outputs.h"

namespace upwell {

struct Pacing {
  enum class Verdict {
    kIdle,         // There is nothing to do.
    kSwitchedOff,  // There is, but a setting forbids it.
    kWait,         // For time to pass, or for an input.
    kCheck,        // A view's interval has elapsed over unchanged sources: restart its clock.
    kRun,
  };
  Verdict verdict = Verdict::kIdle;
  std::optional<Instant> next_eligible_at;
  std::string waiting_for;
};

struct PacingContext {
  Instant now;
  bool columns_enabled = false;
  // For run_due(), where an output with no interval is neither spaced nor backed off.
  bool on_demand = false;
};

// What the scheduler should do about one output. A pure function.
Pacing Pace(const Output& output, const TargetHistory& history, const PacingContext& context);

// When a target whose jobs have been failing may be tried again.
std::optional<Instant> EndOfBackOff(const TargetHistory& history);

}  // namespace upwell
