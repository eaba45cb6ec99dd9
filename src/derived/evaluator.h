#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/monitor.h"
#include "table/transaction.h"

namespace upwell {

// Messages, by row.
using Failures = std::map<uint32_t, std::string>;

struct CellResults {
  ArrayPtr values;  // NULL for the rows that failed.
  Failures failures;
};

// A computed column's expression, ready to run. Thread-safe.
class CellFunction {
 public:
  virtual ~CellFunction() = default;
  // `inputs` are in the order of Computation::inputs. Throws only if no row is to blame.
  virtual CellResults Compute(const Batch& inputs, uint32_t rows,
                              std::optional<Duration> row_timeout, Monitor& monitor) = 0;
  // The most rows that are best given at once just now.
  virtual uint32_t BatchRows() const = 0;
};

struct ViewOutcome {
  std::string mode;
  std::string reason;
  int64_t rows = 0;
};

// Runs SQL for the layers that know none.
class Evaluator {
 public:
  virtual ~Evaluator() = default;

  virtual std::unique_ptr<CellFunction> Compile(const Schema& schema, const Field& field) = 0;
  // Makes the view's rows equal to its query as the transaction sees the sources.
  virtual ViewOutcome RefreshView(Transaction& transaction, const Object& view, bool full,
                                  Monitor& monitor) = 0;
  // Rewrites the table in the order of an ORDER BY list. Returns the number of rows.
  virtual int64_t Cluster(Transaction& transaction, const Object& table,
                          const std::string& order_by, Monitor& monitor) = 0;
};

}  // namespace upwell
