#pragma once

#include <map>
#include <string>
#include <vector>

#include "jobs/pacing.h"

namespace upwell {

struct AgendaItem {
  Output output;
  TargetHistory history;
  Pacing pacing;
  std::optional<JobId> running_job;
  // Nothing is left to do for it or for anything that it reads.
  bool is_fresh = false;
};

// A job that finished after the snapshot was taken may have done the work that it shows as due.
bool IsStillDue(Transaction& transaction, const JobTarget& target);

// Where some outputs stand, each after its inputs. It is what upwell.freshness shows, and what the
// scheduler acts on.
class Agenda {
 public:
  Agenda(Transaction& transaction, std::vector<Output> outputs, bool on_demand = false);

  const std::vector<AgendaItem>& items() const { return items_; }
  const AgendaItem& Get(const JobTarget& target) const { return items_[index_.at(target)]; }

  // Why the item is not fresh, in words. Empty if it is.
  std::string WaitingFor(const AgendaItem& item, bool has_scheduler) const;

 private:
  std::vector<AgendaItem> items_;
  std::map<JobTarget, size_t> index_;
};

}  // namespace upwell
