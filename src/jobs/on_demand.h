#pragma once

// Scheduling on the caller's thread.

#include <optional>
#include <vector>

#include "jobs/runner.h"

namespace upwell {

// Runs each eligible output once, inputs first, then maintenance and archival. Returns the jobs,
// failed ones included.
std::vector<JobRecord> RunDue(Store& store, Runner& runner, Monitor& monitor,
                              const Runner::JobListener& listener);

// Returns when the table's outputs reflect every write made before the call.
void WaitUntilFresh(Store& store, ObjectId table, std::optional<Duration> timeout, Monitor& monitor,
                    const Runner::JobListener& listener);

JobRecord WaitForJob(Registry& registry, JobId id, std::optional<Duration> timeout,
                     Monitor& monitor);

}  // namespace upwell
