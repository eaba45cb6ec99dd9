#include "derived/cell_computer.h"

#include <arrow/array.h>

#include "base/text.h"
#include "storage/arrow_status.h"

namespace upwell {
namespace {

ArrayPtr OutputOf(const ArrayPtr& results, const Field& field) {
  std::optional<int> member = field.Recipe().output;
  if (!member) return results;
  return Unwrap(dynamic_cast<const arrow::StructArray&>(*results).GetFlattenedField(*member));
}

}  // namespace

Fields InvolvedFields(const Schema& schema, const Field& field) {
  Fields involved = schema.Siblings(field);
  for (const NamedField& input : field.Recipe().inputs) involved.push_back(&schema.Get(input.id));
  return involved;
}

CellComputer::CellComputer(Evaluator& evaluator, SchemaPtr schema, FieldId field)
    : schema_(std::move(schema)),
      field_(schema_->Get(field)),
      outputs_(schema_->Siblings(field_)),
      function_(evaluator.Compile(*schema_, field_)) {}

BatchResults CellComputer::Compute(const CellReader& reader, const Fragment& fragment,
                                   const Bitmap& positions, std::optional<Duration> row_timeout,
                                   Monitor& monitor) const {
  monitor.Check();
  BatchResults computed{.positions = positions, .evaluated = positions};
  Fields inputs;
  for (const NamedField& named : field_.Recipe().inputs) {
    const Field& input = schema_->Get(named.id);
    inputs.push_back(&input);
    Bitmap spoiled = computed.evaluated & fragment.States(input.id).failed;
    for (uint32_t position : spoiled.Values()) {
      computed.failures[position] = Concat("Its input \"", input.name, "\" failed.");
    }
    computed.evaluated -= spoiled;
  }
  if (computed.evaluated.empty()) return computed;

  Batch arguments;
  for (const Field* input : inputs) {
    arguments.push_back(reader.Read(fragment, *input, computed.evaluated));
  }
  CellResults results =
      function_->Compute(arguments, computed.evaluated.size(), row_timeout, monitor);
  computed.evaluations_failed = std::ssize(results.failures);
  for (const Field* output : outputs_) computed.values.push_back(OutputOf(results.values, *output));
  Bitmap was_fresh = computed.evaluated & fragment.States(field_.id).fresh;
  if (results.failures.empty() && was_fresh.empty()) return computed;

  Indices places = computed.evaluated.Values();
  Indices failed;
  for (auto& [row, message] : results.failures) {
    computed.failures[places[row]] = std::move(message);
    failed.push_back(places[row]);
  }
  for (size_t i = 0; i < outputs_.size() && !was_fresh.empty(); ++i) {
    Indices changed = failed;
    ArrayPtr old_values = reader.Read(fragment, *outputs_[i], computed.evaluated);
    for (uint32_t row : Differences(old_values, computed.values[i])) changed.push_back(places[row]);
    computed.unchanged[outputs_[i]->id] = was_fresh - Bitmap::Of(changed);
  }
  return computed;
}

}  // namespace upwell
