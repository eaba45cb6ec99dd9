#pragma once

// Between the stored form of a column and the Arrow type that other programs expect for it.

#include "derived/evaluator.h"
#include "sql/convert/column_builder.h"
#include "sql/duckdb.h"

namespace upwell::sql {

// Thread-safe.
class Exchange {
 public:
  Exchange(dd::ClientContext& context, const dd::LogicalType& type);

  const TypePtr& arrow_type() const { return arrow_type_; }
  ArrayPtr Export(const ArrayPtr& stored) const;
  // The values for which that would throw, since Arrow cannot hold them.
  Failures FindUnfit(const ArrayPtr& stored) const;
  // Adds a failure for each value that the SQL type cannot hold.
  CellResults Import(const std::vector<ArrayPtr>& parts) const;

 private:
  // At most a vector of values.
  void AppendImported(const ArrayPtr& slice, ColumnBuilder& builder) const;

  dd::ClientContext& context_;
  dd::LogicalType type_;
  // Differs where Arrow has nothing as simple: an ENUM passes as text.
  dd::LogicalType passed_type_;
  dd::ClientProperties properties_;
  TypePtr arrow_type_;
};

}  // namespace upwell::sql
