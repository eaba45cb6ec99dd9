#pragma once

// What each kind of job does, once it has been claimed.

#include "derived/evaluator.h"
#include "jobs/registry.h"
#include "table/vacuum.h"

namespace upwell {

struct TaskContext {
  Store& store;
  Evaluator& evaluator;
  RayPool& ray;
  Registry& registry;
  Monitor& monitor;
  std::string author;
};

// Each leaves the job finished, in the registry and in `job`, or throws.
void RefreshColumn(const TaskContext& context, JobRecord& job, const JobRequest& request);
void RefreshView(const TaskContext& context, JobRecord& job, const JobRequest& request);
void OptimizeTable(const TaskContext& context, JobRecord& job, const JobRequest& request);
VacuumReport VacuumTable(const TaskContext& context, JobRecord& job, const JobRequest& request);

// The OPTIMIZE and VACUUM jobs that would be worth running now.
std::vector<JobTarget> FindMaintenance(Transaction& transaction);

}  // namespace upwell
