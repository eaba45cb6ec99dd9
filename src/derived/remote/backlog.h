#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "table/cell_reader.h"

namespace upwell {

// The positions that have yet to go to a worker. A worker reads a whole span of its inputs however
// few rows it takes, so each keeps to spans of its own while there are enough to go round.
class Backlog {
 public:
  // `fields` decide the size of a span.
  void Fill(const std::vector<FragmentRows>& work, const Fields& fields);
  // Leaves it empty. Workers keep their spans.
  std::vector<FragmentRows> Drain();
  uint64_t rows() const { return rows_; }

  // Up to `wanted` positions of one fragment. It must not be empty.
  FragmentRows Take(int64_t worker, uint32_t wanted);
  void Leave(int64_t worker) { places_.erase(worker); }

 private:
  struct Entry {
    FragmentPtr fragment;
    Bitmap positions;
    uint32_t span_rows = 0;
  };
  // The span in which a worker's last batch ended.
  struct Place {
    FileId fragment{};
    Span span;
  };
  using Entries = std::deque<Entry>;

  Bitmap Unclaimed(const Entry& entry) const;
  FragmentRows Cut(const Entries::iterator& entry, const Bitmap& from, int64_t worker,
                   uint32_t wanted);

  Entries entries_;
  uint64_t rows_ = 0;
  std::map<int64_t, Place> places_;
};

}  // namespace upwell
