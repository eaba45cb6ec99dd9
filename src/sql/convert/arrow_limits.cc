#include "sql/convert/arrow_limits.h"

#include <duckdb/common/exception/conversion_exception.hpp>
#include <duckdb/common/type_visitor.hpp>

#include "base/text.h"

namespace upwell::sql {
namespace {

using Id = dd::LogicalTypeId;

// Arrow counts an interval's time in nanoseconds, has no time zone for a time of day, and has no
// unsigned decimal.
bool Fits(dd::interval_t span) {
  return span.micros >= INT64_MIN / 1000 && span.micros <= INT64_MAX / 1000;
}
bool Fits(dd::dtime_t time) { return time != dd::dtime_t(dd::Interval::MICROS_PER_DAY); }
bool Fits(dd::dtime_tz_t time) { return time.offset() == 0 && Fits(time.time()); }
bool Fits(dd::uhugeint_t number) { return number.upper <= INT64_MAX; }

// If some values of the type do not fit, calls `check` with one of its C++ type.
bool WithLimitedType(const dd::LogicalType& type, const auto& check) {
  switch (type.id()) {
    case Id::INTERVAL:
      return check(dd::interval_t());
    case Id::TIME:
      return check(dd::dtime_t());
    case Id::TIME_TZ:
      return check(dd::dtime_tz_t());
    case Id::UHUGEINT:
      return check(dd::uhugeint_t());
    default:
      return false;
  }
}

void RequireFits(const dd::Value& value) {
  if (value.IsNull()) return;
  if (value.type().IsNested()) {
    dd::PhysicalType layout = value.type().InternalType();
    std::ranges::for_each(layout == dd::PhysicalType::LIST    ? dd::ListValue::GetChildren(value)
                          : layout == dd::PhysicalType::ARRAY ? dd::ArrayValue::GetChildren(value)
                                                              : dd::StructValue::GetChildren(value),
                          RequireFits);
  }
  if (WithLimitedType(value.type(), [&]<typename T>(T) { return !Fits(value.GetValue<T>()); })) {
    throw dd::ConversionException(Concat("Arrow cannot hold the ", value.type().ToString(), " ",
                                         value.ToString(), ". CAST it, for example to VARCHAR."));
  }
}

}  // namespace

bool HasArrowLimits(const dd::LogicalType& type) {
  return dd::TypeVisitor::Contains(type, [](const dd::LogicalType& part) {
    return WithLimitedType(part, [](auto) { return true; });
  });
}

void RequireArrowCanHold(dd::DataChunk& chunk) {
  for (dd::Vector& column : chunk.data) {
    const dd::LogicalType& type = column.GetType();
    if (!HasArrowLimits(type)) continue;
    // A quick look, which may be misled by what lies under a NULL.
    bool all_fit = WithLimitedType(type, [&]<typename T>(T) {
      column.Flatten();
      const T* values = dd::FlatVector::GetData<T>(column);
      return std::all_of(values, values + chunk.size(), [](T value) { return Fits(value); });
    });
    for (dd::idx_t row = 0; !all_fit && row < chunk.size(); ++row)
      RequireFits(column.GetValue(row));
  }
}

}  // namespace upwell::sql
