#include <algorithm>
#include <bit>
#include <limits>
#include <span>
#include <utility>

#include "server/postgres/bytes.h"
#include "server/postgres/values.h"
#include "upwell/sqlstate.h"

namespace upwell::server::postgres {
namespace {

using enum PostgresOid;

constexpr int64_t kEpochMicros = kEpochDays * kDayMicros;
constexpr uint32_t kMaxDimensions = 6;

template <typename Narrow>
void AppendInteger(std::string& out, const Value& value) {
  int64_t number = value.as<int64_t>();
  if (!std::in_range<Narrow>(number))
    throw DataError("An integer is out of range.", sqlstate::kNumberOutOfRange);
  AppendNumber(out, static_cast<Narrow>(number));
}

// Moves a date or a timestamp to another epoch, in which `negative_infinity` has its own spelling.
template <typename Count>
Count Shift(Count count, Count by, Count negative_infinity) {
  constexpr Count kInfinity = std::numeric_limits<Count>::max();
  if (count == kInfinity) return count;
  if (count <= -kInfinity) return negative_infinity;
  Count shifted = 0;
  if (__builtin_add_overflow(count, by, &shifted) || shifted == kInfinity ||
      shifted <= -kInfinity) {
    throw DataError("A date or timestamp is out of range.", sqlstate::kDatetimeOverflow);
  }
  return shifted;
}

void AppendScalar(std::string& out, const Value& value, PostgresOid type) {
  switch (type) {
    case kBool:
      return out.push_back(value.as<bool>() ? 1 : 0);
    case kInt2:
      return AppendInteger<int16_t>(out, value);
    case kInt4:
      return AppendInteger<int32_t>(out, value);
    case kInt8:
      return AppendInteger<int64_t>(out, value);
    case kFloat4:
      return AppendNumber(out, std::bit_cast<uint32_t>(static_cast<float>(value.as<double>())));
    case kFloat8:
      return AppendNumber(out, std::bit_cast<uint64_t>(value.as<double>()));
    case kNumeric: {
      std::string digits;
      AppendText(digits, value, {type});
      return AppendNumeric(out, digits);
    }
    case kBytea:
      out += value.as<Blob>().bytes;
      return;
    case kDate:
      return AppendNumber(out, Shift<int32_t>(value.as<Date>().days, -kEpochDays, INT32_MIN));
    case kTime:
      return AppendNumber(out, value.as<Time>().micros);
    case kTimestamp:
    case kTimestampTz:
      return AppendNumber(out, Shift(value.as<Timestamp>().micros, -kEpochMicros, INT64_MIN));
    case kInterval:
      AppendNumber(out, value.as<Interval>().micros);
      AppendNumber(out, value.as<Interval>().days);
      return AppendNumber(out, value.as<Interval>().months);
    case kUuid: {
      std::string hex = "\\x" + value.as<Uuid>().text;
      std::erase(hex, '-');
      return AppendScalar(out, ReadText(hex, {kBytea}), kBytea);
    }
    default:
      out += value.as<std::string>();
  }
}

Value ReadFields(ByteReader& in, PostgresOid type) {
  switch (type) {
    case kBool:
      return in.Number<uint8_t>() != 0;
    case kInt2:
      return int64_t{in.Number<int16_t>()};
    case kInt4:
      return int64_t{in.Number<int32_t>()};
    case kOid:
      return int64_t{in.Number<uint32_t>()};
    case kInt8:
      return in.Number<int64_t>();
    case kFloat4:
      return double{std::bit_cast<float>(in.Number<uint32_t>())};
    case kFloat8:
      return std::bit_cast<double>(in.Number<uint64_t>());
    case kNumeric:
      return ReadText(ReadNumeric(in.Rest()), {kNumeric});
    case kBytea:
      return Blob{std::string(in.Rest())};
    case kDate:
      return Date{Shift<int32_t>(in.Number<int32_t>(), kEpochDays, -INT32_MAX)};
    case kTime: {
      auto micros = in.Number<int64_t>();
      if (micros < 0 || micros > kDayMicros) in.Fail();
      return Time{micros};
    }
    case kTimestamp:
    case kTimestampTz:
      return Timestamp{Shift(in.Number<int64_t>(), kEpochMicros, -INT64_MAX), type == kTimestampTz};
    case kInterval: {
      auto micros = in.Number<int64_t>();
      auto days = in.Number<int32_t>();
      return Interval{in.Number<int32_t>(), days, micros};
    }
    case kUuid: {
      std::string hex;
      AppendText(hex, Blob{std::string(in.Bytes(16))}, {kBytea});
      return Uuid{hex.substr(2)};
    }
    case kJsonb:
      if (in.Number<uint8_t>() != 1) in.Fail();
      [[fallthrough]];
    default:
      return std::string(in.Rest());
  }
}

// Each item takes some bytes, so a false length runs out of them before it can use much memory.
Value ReadItems(ByteReader& in, PostgresOid element, std::span<const uint32_t> lengths) {
  if (lengths.empty()) {
    std::optional<std::string_view> bytes = in.Field();
    return bytes ? ReadBinary(*bytes, {element}) : Value();
  }
  List list;
  for (uint32_t i = 0; i < lengths.front(); ++i) {
    list.items.push_back(ReadItems(in, element, lengths.subspan(1)));
  }
  return list;
}

Value ReadArray(ByteReader& in) {
  auto dimensions = in.Number<uint32_t>();
  in.Number<int32_t>();  // Whether any item is NULL.
  std::optional<PostgresType> element = PostgresType::ForOid(in.Number<uint32_t>());
  if (dimensions > kMaxDimensions || !element || element->is_array) in.Fail();
  std::vector<uint32_t> lengths(dimensions);
  for (uint32_t& length : lengths) {
    length = in.Number<uint32_t>();
    in.Number<int32_t>();  // The first index.
  }
  if (lengths.empty() || std::ranges::count(lengths, 0) > 0) return List();
  return ReadItems(in, element->element, lengths);
}

}  // namespace

void AppendBinary(std::string& out, const Value& value, PostgresType type) {
  if (!type.is_array) return AppendScalar(out, value, type.element);
  const std::vector<Value>& items = value.as<List>().items;
  AppendNumber(out, int32_t{items.empty() ? 0 : 1});
  AppendNumber(out, int32_t{std::ranges::any_of(items, &Value::is_null) ? 1 : 0});
  AppendNumber(out, static_cast<uint32_t>(type.element));
  if (items.empty()) return;
  AppendNumber(out, static_cast<int32_t>(items.size()));
  AppendNumber(out, int32_t{1});
  for (const Value& item : items) {
    item.is_null() ? AppendNumber(out, int32_t{-1})
                   : AppendSized(out, [&] { AppendScalar(out, item, type.element); });
  }
}

Value ReadBinary(std::string_view bytes, PostgresType type) {
  ByteReader in(bytes, "A binary parameter", sqlstate::kInvalidBinary);
  Value value = type.is_array ? ReadArray(in) : ReadFields(in, type.element);
  in.ExpectEnd();
  return value;
}

}  // namespace upwell::server::postgres
