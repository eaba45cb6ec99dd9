#include "jobs/pacing.h"

#include "base/text.h"

namespace upwell {
namespace {

using Verdict = Pacing::Verdict;

constexpr Duration kFirstBackOff = std::chrono::seconds(1);
constexpr int64_t kMaxBackOffDoublings = 8;
// Resting three times as long as it worked, an output keeps a quarter of a worker busy.
constexpr int kRestPerWork = 3;

std::string WhatIsOff(const Output& output, const PacingContext& context) {
  std::vector<std::string> reasons;
  if (!output.auto_refresh_enabled) reasons.emplace_back("auto_refresh_enabled is false");
  if (output.column_name && !context.columns_enabled) {
    reasons.emplace_back("the setting column_refresh.enabled is false");
  }
  if (output.is_volatile && !output.interval) {
    reasons.emplace_back(
        "it reads the time, randomness or files, and has no auto_refresh_interval_seconds");
  }
  return Join(reasons, ", and ");
}

}  // namespace

std::optional<Instant> EndOfBackOff(const TargetHistory& history) {
  if (history.failures == 0 || !history.last_finished_at) return std::nullopt;
  int64_t doublings = std::min(history.failures - 1, kMaxBackOffDoublings);
  return *history.last_finished_at + kFirstBackOff * (int64_t{1} << doublings);
}

Pacing Pace(const Output& output, const TargetHistory& history, const PacingContext& context) {
  bool is_column = output.column_name.has_value();
  if (std::string off = WhatIsOff(output, context); !off.empty()) {
    return output.is_behind ? Pacing{Verdict::kSwitchedOff, {}, off} : Pacing{};
  }

  Pacing pacing;
  // A start that lies in the future means that the clock was set back; it holds nothing up.
  auto hold = [&](std::optional<Instant> start, std::optional<Instant> end, std::string reason) {
    if (!start || *start > context.now || end <= pacing.next_eligible_at) return;
    pacing.next_eligible_at = end;
    pacing.waiting_for = std::move(reason);
  };
  if (output.interval) {
    std::optional<Instant> start = is_column ? history.last_success_at : history.last_checked_at;
    hold(start, start.value_or(Instant()) + *output.interval,
         Concat("its interval of ", std::chrono::duration<double>(*output.interval).count(),
                " seconds (auto_refresh_interval_seconds)"));
  } else if (!context.on_demand && output.is_behind) {
    hold(history.last_finished_at,
         history.last_finished_at.value_or(Instant()) + kRestPerWork * history.last_duration,
         "a short rest after its last refresh");
  }
  if (output.interval || !context.on_demand) {
    hold(history.last_finished_at, EndOfBackOff(history), "a back-off after a failed job");
  }

  bool is_eligible = pacing.next_eligible_at <= context.now;
  if (!output.is_behind && !(output.is_volatile && is_eligible)) {
    bool checks = !is_column && output.interval && is_eligible;
    return {checks ? Verdict::kCheck : Verdict::kIdle, pacing.next_eligible_at, ""};
  }
  if (!is_eligible &&
      (output.interval || history.failures > 0 || output.untrusted_function.empty())) {
    pacing.verdict = Verdict::kWait;
  } else if (is_column && output.ready_rows == 0) {
    pacing = {Verdict::kWait, pacing.next_eligible_at, ""};
  } else if (!context.on_demand && !output.untrusted_function.empty()) {
    pacing = {Verdict::kWait, pacing.next_eligible_at,
              Concat("a scheduler in a process that registered the function ",
                     output.untrusted_function, " or sets functions.run_stored, or a REFRESH")};
  } else {
    pacing = {Verdict::kRun, pacing.next_eligible_at.value_or(context.now), ""};
  }
  return pacing;
}

}  // namespace upwell
