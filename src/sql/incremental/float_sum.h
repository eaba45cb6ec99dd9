#pragma once

// A sum of floats that values can be taken out of without drift. Beside the rounded sum it keeps
// what rounding lost, and a bound on what that lost in its turn.

#include "sql/incremental/scalar.h"

namespace upwell::sql::incremental {

// The aggregate that gives such a sum, as a BLOB.
Scalar FloatSum(const Scalar& value, const Scalar& filter);
// `sum - removed + added`. A NULL stands for the sum of nothing.
Scalar AdjustFloatSum(const Scalar& sum, const Scalar& removed, const Scalar& added);
Scalar ValueOfFloatSum(const Scalar& sum);
// Whether its value is right to the last bit or so. After an infinity or a NaN it is not.
Scalar IsFloatSumSound(const Scalar& sum);

}  // namespace upwell::sql::incremental
