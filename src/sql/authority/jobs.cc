#include "sql/authority/jobs.h"

#include <algorithm>

#include "base/text.h"
#include "derived/outputs.h"
#include "derived/view_rights.h"

namespace upwell::sql {
namespace {

bool CanReadAllThatItRead(Transaction& transaction, const Access& access, const JobRecord& job) {
  auto can_read = [&](const JobTarget& target) {
    ObjectPtr view = transaction.objects().Find(target.table);
    return view && (target.kind != JobKind::kViewRefresh ||
                    CanReadSources(transaction, access, ViewDefinition::Of(*view)));
  };
  // A cascade whose input failed has that job's error for its own, as RequireSuccess words it.
  return job.error.starts_with("Job ")
             ? std::ranges::all_of(WithInputs(transaction, {job.target}), can_read, &Output::target)
             : can_read(job.target);
}

}  // namespace

JobRecord WithoutHiddenText(Transaction& transaction, const Access& access, JobRecord job) {
  if (access.is_admin() || job.target.kind != JobKind::kViewRefresh ||
      (job.reason.empty() && job.error.empty()) || CanReadAllThatItRead(transaction, access, job)) {
    return job;
  }
  job.reason.clear();
  if (!job.error.empty())
    job.error = "Seeing the cause needs permission to read all of the view's sources.";
  return job;
}

void AuthorizeCascade(Transaction& transaction, const Access& access, const Object& view) {
  if (access.is_admin()) return;
  for (const Output& input : WithInputs(transaction, {{JobKind::kViewRefresh, view.id}})) {
    ObjectPtr table = transaction.objects().Find(input.target.table);
    if (!access.CanSee(*table)) {
      throw PermissionDeniedError(Concat("No permission: for a cascade, ", access.name(),
                                         " needs WRITER on every output that ",
                                         view.name.ToString(), " reads."));
    }
    access.Require(Role::kWriter, *table);
  }
}

}  // namespace upwell::sql
