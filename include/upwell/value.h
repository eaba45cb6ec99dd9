#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace upwell {

struct Value;

struct Blob {
  std::string bytes;
};
// An integer that does not fit 64 signed bits, in decimal digits.
struct BigInteger {
  std::string digits;
};
struct Decimal {
  std::string digits;
};
struct Uuid {
  std::string text;
};
// Days since 1970-01-01. The largest value and its negation are the infinities.
struct Date {
  int32_t days = 0;
};
// Microseconds since midnight.
struct Time {
  int64_t micros = 0;
};
// Microseconds since 1970-01-01, in UTC if `with_time_zone`. Infinities are as for Date.
struct Timestamp {
  int64_t micros = 0;
  bool with_time_zone = false;
};
struct Interval {
  int32_t months = 0;
  int32_t days = 0;
  int64_t micros = 0;
};
struct List {
  std::vector<Value> items;
};
struct Struct {
  std::vector<std::string> names;
  std::vector<Value> values;
};
struct Map {
  std::vector<Value> keys;
  std::vector<Value> values;
};

using ValueVariant =
    std::variant<std::monostate, bool, int64_t, double, std::string, Blob, BigInteger, Decimal,
                 Uuid, Date, Time, Timestamp, Interval, List, Struct, Map>;

// One SQL value, as a parameter or a cell of a result. The default is NULL. ENUM, JSON and any
// type without an alternative of its own come back as text.
struct Value : ValueVariant {
  using ValueVariant::ValueVariant;

  const ValueVariant& variant() const { return *this; }
  bool is_null() const { return index() == 0; }
  // Throws std::bad_variant_access if the value is of another type.
  template <typename T>
  const T& as() const {
    return std::get<T>(variant());
  }
};

struct Column {
  std::string name;
  std::string type;  // As SQL spells it.
};

using Row = std::vector<Value>;
using TextRow = std::vector<std::optional<std::string>>;

// Values for `?` and `$1`, in order, or for `$name` when `names` is as long as `values`.
struct Parameters {
  Parameters() = default;
  Parameters(std::initializer_list<Value> positional) : values(positional) {}

  std::vector<Value> values;
  std::vector<std::string> names;
};

}  // namespace upwell
