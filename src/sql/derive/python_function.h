#pragma once

#include <memory>

#include "derived/function_definition.h"
#include "sql/client.h"
#include "sql/convert/exchange.h"

namespace upwell::sql {

// A stored function, for arguments of given types. Thread-safe.
class PythonCall {
 public:
  PythonCall(dd::ClientContext& context, const dd::BoundFunctionExpression& call);

  // The function that the expression calls, if it is a call of a stored one.
  static const FunctionSpec* CalledBy(const dd::Expression& expression);

  // Whether it or any part of it is.
  static bool IsIn(const dd::Expression& expression);

  const FunctionSpec& function() const { return *function_; }
  const Exchange& argument(size_t index) const { return arguments_[index]; }
  // Takes and gives arrays in their stored form. The values of rows that failed mean nothing.
  CellResults Run(const Batch& arguments, uint32_t rows, std::optional<Duration> row_timeout,
                  Monitor& monitor) const;

 private:
  Engine& engine_;
  std::shared_ptr<const FunctionSpec> function_;
  std::vector<Exchange> arguments_;
  Exchange result_;
};

std::unique_ptr<dd::CatalogEntry> MakeFunctionEntry(Client& client,
                                                    dd::SchemaCatalogEntry& collection,
                                                    const Object& function);

}  // namespace upwell::sql
