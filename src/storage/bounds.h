#pragma once

#include <string>
#include <tuple>
#include <variant>

#include "storage/arrays.h"

namespace upwell {

// What is known of some values without reading them. The default describes no values at all.
struct Bounds {
  // Longer text is cut to this many bytes, so a `max` of this length stands for any continuation.
  static constexpr size_t kTextBytes = 32;
  // The first alternative means unknown. NaN counts as the greatest number, as it does in SQL.
  using Limit = std::variant<std::monostate, int64_t, double, std::string>;

  bool has_null = false;
  bool has_value = false;
  Limit min;
  Limit max;

  static Bounds Of(const arrow::Array& array);
  static Bounds Unknown() { return {true, true, {}, {}}; }
  void Widen(const Bounds& other);

  static auto Members(auto& self) {
    return std::tie(self.has_null, self.has_value, self.min, self.max);
  }
};

}  // namespace upwell
