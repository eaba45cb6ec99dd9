#pragma once

#include <arrow/result.h>
#include <arrow/status.h>

#include "upwell/error.h"

namespace upwell {

inline void Check(const arrow::Status& status) {
  if (status.ok()) return;
  bool past_limit = status.IsOutOfMemory() || status.IsCapacityError();
  ThrowError(past_limit ? ErrorKind::kLimit : ErrorKind::kStorage, status.message());
}

template <typename T>
T Unwrap(arrow::Result<T> result) {
  Check(result.status());
  return std::move(result).ValueUnsafe();
}

}  // namespace upwell
