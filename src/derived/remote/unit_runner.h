#pragma once

#include "derived/cell_computer.h"
#include "derived/remote/units.h"

namespace upwell {

// What a worker does with its units. It uses the store's files, and not its catalog.
class UnitRunner {
 public:
  UnitRunner(Store& store, Evaluator& evaluator, Assignment assignment);

  // With no unit, it only tells its batch size.
  UnitReply Run(const std::optional<Unit>& unit);

 private:
  void Compute(const Unit& unit, const TableFiles& files, UnitReply& reply);

  Store& store_;
  Assignment assignment_;
  Fields outputs_;
  CellComputer computer_;
  Monitor monitor_;  // The coordinator stops a unit by ending its worker.
};

}  // namespace upwell
