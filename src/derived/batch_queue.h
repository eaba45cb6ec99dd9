#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "table/snapshot.h"

namespace upwell {

// The chosen positions of a fragment, handed out in order.
class BatchQueue {
 public:
  BatchQueue(const Bitmap& chosen, const std::vector<Span>& spans)
      : span_rows_(spans.front().size()) {
    for (Span span : spans) {
      Bitmap part = chosen & Bitmap::Range(span.begin, span.end);
      if (!part.empty()) parts_.push_back(std::move(part));
    }
  }

  bool empty() const { return parts_.empty(); }

  // What one span holds, or else the `wanted` number of rows. A span's size bounds the memory used.
  Bitmap Take(std::optional<uint32_t> wanted) {
    Bitmap batch = Pop();
    if (!wanted) return batch;
    uint32_t rows = std::min(*wanted, span_rows_);
    while (batch.size() < rows && !empty()) batch |= Pop();
    Bitmap taken = batch.First(rows);
    if (taken.size() < batch.size()) parts_.push_front(batch - taken);
    return taken;
  }

 private:
  Bitmap Pop() {
    Bitmap part = std::move(parts_.front());
    parts_.pop_front();
    return part;
  }

  uint32_t span_rows_;
  std::deque<Bitmap> parts_;
};

}  // namespace upwell
