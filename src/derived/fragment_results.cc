#include "derived/fragment_results.h"

#include <utility>

namespace upwell {

void FragmentResults::Add(BatchResults batch) {
  finished |= batch.positions;
  for (const auto& [output, positions] : batch.unchanged) unchanged[output] |= positions;
  failures.merge(batch.failures);
  if (batch.evaluated.empty()) return;
  unwritten_positions_ |= batch.evaluated;
  unwritten_bytes_ += ByteSize(batch.values);
  unwritten_[batch.evaluated.Min()] = std::move(batch.values);
}

void FragmentResults::Write(const Transaction& transaction, ObjectId table, const Fields& outputs) {
  if (unwritten_.empty()) return;
  std::vector<std::vector<ArrayPtr>> columns(outputs.size());
  for (const auto& [first, values] : std::exchange(unwritten_, {})) {
    for (size_t i = 0; i < values.size(); ++i) columns[i].push_back(values[i]);
  }
  writer = std::make_unique<FileWriter>(transaction.store().file_system(), transaction.sequence());
  TableFiles files{transaction.store(), *writer, table};
  overlay = files.WriteOverlay(unwritten_positions_, outputs, std::move(columns));
}

}  // namespace upwell
