#pragma once

#include <string>
#include <vector>

#include "table/transaction.h"
#include "upwell/function.h"

namespace upwell {

// One immutable version of a Python function.
struct FunctionDefinition {
  FunctionSpec spec;
  int64_t version = 0;

  static FunctionDefinition Of(const Object& function) {
    return FromBytes<FunctionDefinition>(function.definition);
  }
  void SaveIn(Object& function) const;

  static auto Members(auto& self) {
    auto& spec = self.spec;
    return std::tie(spec.name, spec.parameter_types, spec.return_type, spec.code, spec.fingerprint,
                    spec.min_batch_rows, spec.max_batch_rows, spec.max_workers,
                    spec.optional_parameters, spec.cpus, spec.gpus, self.version);
  }
};

// Without decoding the code, which may be large.
const std::string& FingerprintOf(const Object& function);

// The Python functions that the expression may call.
std::vector<ObjectPtr> FunctionsCalledBy(const Computation& computation);

// Whether this process may run the function when nobody has asked for it.
bool IsTrusted(Store& store, const std::string& fingerprint);

bool IsFailureToLoad(const std::exception& error);

struct FunctionUse {
  std::string column;  // With its table's full name.
  ObjectPtr version;
  ObjectPtr table;
};
std::vector<FunctionUse> ColumnsCalling(Transaction& transaction, const Object& function);

}  // namespace upwell
