#include "derived/remote/unit_runner.h"

#include <utility>
#include <vector>

namespace upwell {
namespace {

Overlay Write(const TableFiles& files, const Bitmap& positions, const Fields& outputs,
              const Batch& values) {
  std::vector<std::vector<ArrayPtr>> columns;
  for (const ArrayPtr& column : values) columns.push_back({column});
  return files.WriteOverlay(positions, outputs, std::move(columns));
}

}  // namespace

UnitRunner::UnitRunner(Store& store, Evaluator& evaluator, Assignment assignment)
    : store_(store),
      assignment_(std::move(assignment)),
      outputs_(assignment_.schema->Siblings(assignment_.schema->Get(assignment_.field))),
      computer_(evaluator, assignment_.schema, assignment_.field) {}

UnitReply UnitRunner::Run(const std::optional<Unit>& unit) {
  UnitReply reply;
  if (unit) {
    FileWriter writer(store_.file_system(), unit->pinned);
    TableFiles files{store_, writer, assignment_.table};
    if (unit->only_copies) {
      reply.overlay = Write(files, unit->positions, outputs_,
                            store_.reader().Read(*unit->fragment, outputs_, unit->positions));
    } else {
      Compute(*unit, files, reply);
    }
    writer.Sync();
    writer.Keep();
  }
  reply.batch_rows = computer_.BatchRows();
  return reply;
}

void UnitRunner::Compute(const Unit& unit, const TableFiles& files, UnitReply& reply) {
  std::optional<Duration> row_timeout;
  if (unit.row_timeout_micros) row_timeout = Duration(*unit.row_timeout_micros);
  BatchResults results =
      computer_.Compute(store_.reader(), *unit.fragment, unit.positions, row_timeout, monitor_);
  if (!results.evaluated.empty()) {
    reply.overlay = Write(files, results.evaluated, outputs_, results.values);
  }
  reply.unchanged = std::move(results.unchanged);
  reply.failures = std::move(results.failures);
  reply.rows_evaluated = static_cast<int64_t>(results.evaluated.size());
  reply.evaluations_failed = results.evaluations_failed;
}

}  // namespace upwell
