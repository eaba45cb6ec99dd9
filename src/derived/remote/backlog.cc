#include "derived/remote/backlog.h"

#include <algorithm>

namespace upwell {

void Backlog::Fill(const std::vector<FragmentRows>& work, const Fields& fields) {
  for (const auto& [fragment, positions] : work) {
    entries_.push_back({fragment, positions, fragment->Spans(fields).front().size()});
    rows_ += positions.size();
  }
}

std::vector<FragmentRows> Backlog::Drain() {
  std::vector<FragmentRows> work;
  for (Entry& entry : entries_) work.push_back({entry.fragment, std::move(entry.positions)});
  entries_.clear();
  rows_ = 0;
  return work;
}

FragmentRows Backlog::Take(int64_t worker, uint32_t wanted) {
  if (auto held = places_.extract(worker)) {
    const Place& place = held.mapped();
    auto entry = std::ranges::find(entries_, place.fragment,
                                   [](const Entry& each) { return each.fragment->id(); });
    if (entry != entries_.end() && entry->positions.CountIn(place.span.begin, place.span.end) > 0) {
      Bitmap own = entry->positions & Bitmap::Range(place.span.begin, place.span.end);
      return Cut(entry, own | (Unclaimed(*entry) - Bitmap::Range(0, place.span.end)), worker,
                 wanted);
    }
  }
  for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
    if (Bitmap free = Unclaimed(*entry); !free.empty()) return Cut(entry, free, worker, wanted);
  }
  auto fullest = std::ranges::max_element(entries_, {},
                                          [](const Entry& each) { return each.positions.size(); });
  return Cut(fullest, fullest->positions, worker, wanted);
}

Bitmap Backlog::Unclaimed(const Entry& entry) const {
  Bitmap free = entry.positions;
  for (const auto& [worker, place] : places_) {
    if (place.fragment != entry.fragment->id()) continue;
    free -= Bitmap::Range(place.span.begin, place.span.end);
  }
  return free;
}

FragmentRows Backlog::Cut(const Entries::iterator& entry, const Bitmap& from, int64_t worker,
                          uint32_t wanted) {
  // A span's size bounds the memory used.
  FragmentRows batch{entry->fragment, from.First(std::min(wanted, entry->span_rows))};
  uint32_t begin = batch.positions.Max() / entry->span_rows * entry->span_rows;
  places_[worker] = {batch.fragment->id(), {begin, begin + entry->span_rows}};
  rows_ -= batch.positions.size();
  entry->positions -= batch.positions;
  if (entry->positions.empty()) entries_.erase(entry);
  return batch;
}

}  // namespace upwell
