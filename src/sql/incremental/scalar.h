#pragma once

// Expressions over columns that keep their identity wherever in a query they go.

#include <memory>
#include <set>
#include <vector>

#include "sql/duckdb.h"

namespace upwell::sql::incremental {

struct Column {
  static Column New(dd::LogicalType type);
  static Column Of(const dd::BoundColumnRefExpression& reference);

  bool operator==(const Column& other) const { return id == other.id; }
  auto operator<=>(const Column& other) const { return id <=> other.id; }

  dd::idx_t id = 0;
  dd::LogicalType type;
};
using Columns = std::vector<Column>;
using ColumnSet = std::set<Column>;

using Scalar = std::shared_ptr<const dd::Expression>;
using Scalars = std::vector<Scalar>;

struct Definition {
  // The column is a new one, unless the value is just a column.
  static Definition Of(Scalar value);

  Column column;
  Scalar value;
};
using Definitions = std::vector<Definition>;

Columns ColumnsOf(const Definitions& definitions);
Types TypesOf(const Columns& columns);
void AddReferences(const Scalar& scalar, ColumnSet& columns);
bool ReadsOnly(const Scalar& scalar, const ColumnSet& columns);
bool CallsPython(const Scalar& scalar);

Scalar Share(ExpressionPtr expression);
Scalar Ref(const Column& column);
// For use in the enclosing query itself.
Scalar Uncorrelated(const dd::Expression& expression);
Scalar Constant(dd::Value value);
Scalar Truth(bool value);
Scalar Compare(const Scalar& left, dd::ExpressionType comparison, const Scalar& right);
Scalar Both(const Scalar& a, const Scalar& b);
Scalar Either(const Scalar& a, const Scalar& b);
Scalar IsNull(const Scalar& value);
// True if the condition is false or NULL.
Scalar Unless(const Scalar& condition);
Scalar If(const Scalar& condition, const Scalar& then, const Scalar& otherwise);
Scalar Coalesce(const Scalar& value, const Scalar& fallback);
Scalar Cast(dd::ClientContext& context, const Scalar& value, const dd::LogicalType& type);
Scalar Call(dd::ClientContext& context, const char* built_in, const Scalars& arguments);
Scalar Call(const dd::ScalarFunction& function, const Scalars& arguments);
Expressions Copies(const Scalars& scalars);

}  // namespace upwell::sql::incremental
