#pragma once

#include <mutex>
#include <vector>

#include "sql/scan/span_reader.h"

namespace upwell::sql {

// Keeps remote storage some morsels ahead of a scan. It starts with one, since a LIMIT may want no
// more. Thread-safe.
class Prefetcher {
 public:
  // The scan is about to open morsel `next`. Unless it `expects_rows` to pass the filters, only
  // their columns are fetched.
  void Advance(const ScanPlan& plan, const std::vector<Morsel>& morsels, size_t next,
               bool expects_rows);

 private:
  std::mutex mutex_;
  size_t fetched_until_ = 0;
};

}  // namespace upwell::sql
