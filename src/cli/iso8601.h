#pragma once

#include <string>

#include "upwell/value.h"

namespace upwell::cli {

// The infinities, which the standard lacks, are "infinity" and "-infinity".
std::string ToIso8601(Date date);
std::string ToIso8601(Time time);
std::string ToIso8601(Timestamp timestamp);
std::string ToIso8601(Interval interval);

}  // namespace upwell::cli
