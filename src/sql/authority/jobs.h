#pragma once

// A view's jobs read what its readers may not, and their messages can quote it.

#include "catalog/access.h"
#include "catalog/job_records.h"
#include "table/transaction.h"

namespace upwell::sql {

// The job as the user may see it, given that they may see its table.
JobRecord WithoutHiddenText(Transaction& transaction, const Access& access, JobRecord job);

// A cascade writes every output that the view reads.
void AuthorizeCascade(Transaction& transaction, const Access& access, const Object& view);

}  // namespace upwell::sql
