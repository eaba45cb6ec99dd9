#include "sql/scan/statistics.h"

namespace upwell::sql {
namespace {

template <typename T, typename Stored>
void SetNumbers(const Bounds& bounds, dd::BaseStatistics& statistics) {
  const auto* min = std::get_if<Stored>(&bounds.min);
  const auto* max = std::get_if<Stored>(&bounds.max);
  if (min == nullptr || max == nullptr) return;
  dd::NumericStats::SetMin<T>(statistics, static_cast<T>(*min));
  dd::NumericStats::SetMax<T>(statistics, static_cast<T>(*max));
}

void SetText(const Bounds& bounds, dd::BaseStatistics& statistics) {
  const auto* min = std::get_if<std::string>(&bounds.min);
  const auto* max = std::get_if<std::string>(&bounds.max);
  if (min == nullptr || max == nullptr) return;
  auto exactness = [](const std::string& limit) {
    return limit.size() < Bounds::kTextBytes ? dd::StringStatsType::EXACT_STATS
                                             : dd::StringStatsType::TRUNCATED_STATS;
  };
  dd::StringStats::SetMin(statistics, dd::string_t(*min), exactness(*min));
  dd::StringStats::SetMax(statistics, dd::string_t(*max), exactness(*max));
}

}  // namespace

dd::BaseStatistics ToStatistics(const Bounds& bounds, const dd::LogicalType& type) {
  dd::BaseStatistics statistics = dd::BaseStatistics::CreateUnknown(type);
  if (type.IsNested()) return statistics;
  if (!bounds.has_null) statistics.Set(dd::StatsInfo::CANNOT_HAVE_NULL_VALUES);
  if (!bounds.has_value) statistics.Set(dd::StatsInfo::CANNOT_HAVE_VALID_VALUES);
  // The bits of these two do not sort as their values do.
  if (type.id() == dd::LogicalTypeId::TIME_TZ || type.id() == dd::LogicalTypeId::BIT)
    return statistics;
  using enum dd::PhysicalType;
  switch (type.InternalType()) {
    case INT8:
      SetNumbers<int8_t, int64_t>(bounds, statistics);
      break;
    case INT16:
      SetNumbers<int16_t, int64_t>(bounds, statistics);
      break;
    case INT32:
      SetNumbers<int32_t, int64_t>(bounds, statistics);
      break;
    case INT64:
      SetNumbers<int64_t, int64_t>(bounds, statistics);
      break;
    case UINT8:
      SetNumbers<uint8_t, int64_t>(bounds, statistics);
      break;
    case UINT16:
      SetNumbers<uint16_t, int64_t>(bounds, statistics);
      break;
    case UINT32:
      SetNumbers<uint32_t, int64_t>(bounds, statistics);
      break;
    case UINT64:
      SetNumbers<uint64_t, int64_t>(bounds, statistics);
      break;
    case FLOAT:
      SetNumbers<float, double>(bounds, statistics);
      break;
    case DOUBLE:
      SetNumbers<double, double>(bounds, statistics);
      break;
    case VARCHAR:
      if (type.id() != dd::LogicalTypeId::BIGNUM) SetText(bounds, statistics);
      break;
    default:
      break;
  }
  return statistics;
}

}  // namespace upwell::sql
