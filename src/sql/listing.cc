#include "sql/listing.h"

#include <algorithm>

namespace upwell::sql {

void Listing::Fill(dd::DataChunk& chunk, size_t& next) const {
  size_t count = std::min<size_t>(STANDARD_VECTOR_SIZE, rows.size() - next);
  for (size_t column = 0; column < columns.size(); ++column) {
    for (size_t i = 0; i < count; ++i) chunk.data[column].Append(rows[next + i][column]);
  }
  chunk.SetChildCardinality(count);
  next += count;
}

}  // namespace upwell::sql
