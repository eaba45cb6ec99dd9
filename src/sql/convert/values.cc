#include "sql/convert/values.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace upwell::sql {
namespace {

using Id = dd::LogicalTypeId;

constexpr size_t kMaxDecimalDigits = 38;

struct Converter {
  dd::ClientContext& context;

  dd::Value operator()(std::monostate /*null*/) const { return dd::Value(); }
  dd::Value operator()(bool flag) const { return dd::Value::BOOLEAN(flag); }
  // As narrow as a literal would be, so that a parameter picks the same functions.
  dd::Value operator()(int64_t number) const {
    return std::in_range<int32_t>(number) ? dd::Value::INTEGER(static_cast<int32_t>(number))
                                          : dd::Value::BIGINT(number);
  }
  dd::Value operator()(double number) const { return dd::Value::DOUBLE(number); }
  dd::Value operator()(const std::string& text) const { return dd::Value(text); }
  dd::Value operator()(const Blob& blob) const { return dd::Value::BLOB_RAW(blob.bytes); }
  dd::Value operator()(const BigInteger& number) const {
    for (Id type : {Id::UBIGINT, Id::HUGEINT, Id::UHUGEINT}) {
      std::string error;
      if (auto value = dd::Value(number.digits).DefaultTryCastAs(type, &error)) return *value;
    }
    return dd::Value(number.digits).DefaultCastAs(Id::BIGNUM);
  }
  dd::Value operator()(const Decimal& number) const {
    const std::string& text = number.digits;
    size_t point = text.find('.');
    size_t scale = point == std::string::npos ? 0 : text.size() - point - 1;
    auto width = static_cast<size_t>(std::ranges::count_if(text, dd::StringUtil::CharacterIsDigit));
    bool is_exact =
        width <= kMaxDecimalDigits && text.find_first_not_of("-+.0123456789") == text.npos;
    return dd::Value(text).DefaultCastAs(is_exact ? dd::LogicalType::DECIMAL(width, scale)
                                                  : dd::LogicalType(Id::DOUBLE));
  }
  dd::Value operator()(const Uuid& id) const { return dd::Value(id.text).DefaultCastAs(Id::UUID); }
  dd::Value operator()(Date date) const { return dd::Value::DATE(dd::date_t(date.days)); }
  dd::Value operator()(Time time) const { return dd::Value::TIME(dd::dtime_t(time.micros)); }
  dd::Value operator()(Timestamp time) const {
    return time.with_time_zone ? dd::Value::TIMESTAMPTZ(dd::timestamp_tz_t(time.micros))
                               : dd::Value::TIMESTAMP(dd::timestamp_t(time.micros));
  }
  dd::Value operator()(Interval span) const {
    return dd::Value::INTERVAL(span.months, span.days, span.micros);
  }
  dd::Value operator()(const List& list) const {
    auto [type, items] = Unify(list.items);
    return dd::Value::LIST(type, std::move(items));
  }
  dd::Value operator()(const Struct& record) const {
    dd::child_list_t<dd::Value> members;
    for (size_t i = 0; i < record.values.size(); ++i) {
      members.emplace_back(dd::Identifier(record.names.at(i)), ToDuckDb(context, record.values[i]));
    }
    return dd::Value::STRUCT(std::move(members));
  }
  dd::Value operator()(const Map& map) const {
    auto [key_type, keys] = Unify(map.keys);
    auto [value_type, values] = Unify(map.values);
    return dd::Value::MAP(key_type, value_type, std::move(keys), std::move(values));
  }

  std::pair<dd::LogicalType, dd::vector<dd::Value>> Unify(const std::vector<Value>& items) const {
    dd::LogicalType type = Id::SQLNULL;
    dd::vector<dd::Value> values;
    for (const Value& item : items) {
      values.push_back(ToDuckDb(context, item));
      if (values.back().type() == type) continue;
      type = dd::LogicalType::ForceMaxLogicalType(context, type, values.back().type());
    }
    return {type, std::move(values)};
  }
};

std::string Spell(dd::ClientContext& context, const dd::Value& value) {
  return dd::StringValue::Get(value.CastAs(context, Id::VARCHAR));
}

Value FromValue(dd::ClientContext& context, const dd::Value& value);

std::vector<Value> FromValues(dd::ClientContext& context, const dd::vector<dd::Value>& values) {
  std::vector<Value> items;
  items.reserve(values.size());
  for (const dd::Value& value : values) items.push_back(FromValue(context, value));
  return items;
}

Value FromNested(dd::ClientContext& context, const dd::Value& value) {
  switch (value.type().id()) {
    case Id::LIST:
      return List{FromValues(context, dd::ListValue::GetChildren(value))};
    case Id::ARRAY:
      return List{FromValues(context, dd::ArrayValue::GetChildren(value))};
    case Id::TUPLE:
      return List{FromValues(context, dd::StructValue::GetChildren(value))};
    case Id::UNION:
      return FromValue(context, dd::UnionValue::GetValue(value));
    case Id::STRUCT: {
      Struct record{{}, FromValues(context, dd::StructValue::GetChildren(value))};
      for (const auto& member : dd::StructType::GetChildTypes(value.type())) {
        record.names.push_back(Text(member.first));
      }
      return record;
    }
    case Id::MAP: {
      Map map;
      for (const dd::Value& entry : dd::MapValue::GetChildren(value)) {
        map.keys.push_back(FromValue(context, dd::StructValue::GetChildren(entry)[0]));
        map.values.push_back(FromValue(context, dd::StructValue::GetChildren(entry)[1]));
      }
      return map;
    }
    default:
      return Spell(context, value);
  }
}

Value FromValue(dd::ClientContext& context, const dd::Value& value) {
  if (value.IsNull()) return {};
  const dd::LogicalType& type = value.type();
  if (type.IsNested()) return FromNested(context, value);
  if (type.IsFloating()) return value.GetValue<double>();
  if (type.IsIntegral() || type.id() == Id::BIGNUM) {
    std::string error;
    // By way of text, since the cast of a large BIGNUM throws even when it is only tried.
    auto small = (type.IsIntegral() ? value : dd::Value(value.ToString()))
                     .DefaultTryCastAs(Id::BIGINT, &error);
    return small ? Value(dd::BigIntValue::Get(*small)) : Value(BigInteger{value.ToString()});
  }
  auto micros = [&](Id as) { return value.DefaultCastAs(as).GetValueUnsafe<int64_t>(); };
  switch (type.id()) {
    case Id::BOOLEAN:
      return dd::BooleanValue::Get(value);
    case Id::VARCHAR:
      return dd::StringValue::Get(value);
    case Id::BLOB:
      return Blob{dd::StringValue::Get(value)};
    case Id::DECIMAL:
      return Decimal{value.ToString()};
    case Id::UUID:
      return Uuid{value.ToString()};
    case Id::DATE:
      return Date{dd::DateValue::Get(value).days};
    case Id::TIME:
      return Time{micros(Id::TIME)};
    case Id::TIMESTAMP_NS: {
      // The cast would round, perhaps into the next day.
      std::chrono::nanoseconds since_epoch(value.GetValueUnsafe<int64_t>());
      bool is_finite = std::abs(since_epoch.count()) < INT64_MAX;
      return Timestamp{is_finite
                           ? std::chrono::floor<std::chrono::microseconds>(since_epoch).count()
                           : micros(Id::TIMESTAMP),
                       false};
    }
    case Id::TIMESTAMP_SEC:
    case Id::TIMESTAMP_MS:
    case Id::TIMESTAMP:
      return Timestamp{micros(Id::TIMESTAMP), false};
    case Id::TIMESTAMP_TZ:
      return Timestamp{micros(Id::TIMESTAMP_TZ), true};
    case Id::INTERVAL: {
      dd::interval_t span = dd::IntervalValue::Get(value);
      return Interval{span.months, span.days, span.micros};
    }
    default:
      return Spell(context, value);
  }
}

template <typename T, typename Rows, typename Make>
void AppendColumn(const dd::Vector& flat, Rows& rows, const Make& make) {
  const T* values = dd::FlatVector::GetData<T>(flat);
  for (size_t i = 0; i < rows.size(); ++i) {
    dd::FlatVector::IsNull(flat, i) ? rows[i].emplace_back()
                                    : rows[i].emplace_back(make(values[i]));
  }
}

std::string CopyText(const dd::string_t& text) { return text.GetString(); }

}  // namespace

dd::Value ToDuckDb(dd::ClientContext& context, const Value& value) {
  return std::visit(Converter{context}, value.variant());
}

BoundParameters BindParameters(dd::ClientContext& context, const Parameters& parameters) {
  BoundParameters bound;
  for (size_t i = 0; i < parameters.values.size(); ++i) {
    std::string name = i < parameters.names.size() ? parameters.names[i] : std::to_string(i + 1);
    bound.emplace(dd::Identifier(name), ToDuckDb(context, parameters.values[i]));
  }
  return bound;
}

std::vector<Row> ToRows(dd::ClientContext& context, dd::DataChunk& chunk) {
  chunk.Flatten();
  std::vector<Row> rows(chunk.size());
  for (Row& row : rows) row.reserve(chunk.ColumnCount());
  for (const dd::Vector& column : chunk.data) {
    auto as_integer = [](auto number) { return int64_t{number}; };
    auto as_timestamp = [](int64_t micros) { return Timestamp{micros, false}; };
    switch (column.GetType().id()) {
      case Id::INTEGER:
        AppendColumn<int32_t>(column, rows, as_integer);
        break;
      case Id::BIGINT:
        AppendColumn<int64_t>(column, rows, as_integer);
        break;
      case Id::DOUBLE:
        AppendColumn<double>(column, rows, std::identity());
        break;
      case Id::TIMESTAMP:
        AppendColumn<int64_t>(column, rows, as_timestamp);
        break;
      case Id::VARCHAR:
        AppendColumn<dd::string_t>(column, rows, CopyText);
        break;
      default:
        for (size_t i = 0; i < rows.size(); ++i) {
          rows[i].push_back(FromValue(context, column.GetValue(i)));
        }
    }
  }
  return rows;
}

std::vector<TextRow> ToTextRows(dd::ClientContext& context, dd::DataChunk& chunk) {
  std::vector<TextRow> rows(chunk.size());
  for (dd::Vector& column : chunk.data) {
    dd::Vector text(Id::VARCHAR, chunk.size());
    dd::VectorOperations::Cast(context, column, text, chunk.size());
    dd::FlatVector::SetSize(text, chunk.size());
    text.Flatten();
    AppendColumn<dd::string_t>(text, rows, CopyText);
  }
  return rows;
}

}  // namespace upwell::sql
