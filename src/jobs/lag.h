#pragma once

#include <map>

#include "jobs/agenda.h"

namespace upwell {

// For each item, the age of the oldest change that it, or an output that it reads, has yet to take
// in. Zero for one that is fresh.
std::map<JobTarget, Duration> MeasureLag(Transaction& transaction, const Agenda& agenda);

}  // namespace upwell
