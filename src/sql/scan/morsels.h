#pragma once

#include <vector>

#include "sql/scan/span_reader.h"

namespace upwell::sql {

struct ScanWork {
  std::vector<Morsel> morsels;
  dd::idx_t threads = 1;  // As many as are worth waking.
};

// Divides a scan of these columns, leaving out what bounds and lookups rule out.
ScanWork PlanMorsels(dd::ClientContext& context, const ScanPlan& plan,
                     const std::vector<dd::column_t>& columns);

}  // namespace upwell::sql
