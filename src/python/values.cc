#include "values.h"

#include <datetime.h>
#include <nanobind/stl/string.h>

#include <algorithm>
#include <chrono>
#include <limits>
#include <string>

#include "upwell/error.h"

namespace nb = nanobind;
namespace chrono = std::chrono;

namespace upwell::python {
namespace {

using Micros = chrono::microseconds;

constexpr int64_t kMicrosPerSecond = 1'000'000;
constexpr int64_t kMicrosPerDay = 86'400 * kMicrosPerSecond;
// What SQL takes a month for when it compares intervals.
constexpr int64_t kDaysPerMonth = 30;
constexpr int64_t kMaxTimedeltaDays = 999'999'999;
constexpr int kMaxNesting = 100;
constexpr chrono::sys_days kFirstDay = chrono::year(1) / 1 / 1;
constexpr chrono::sys_days kLastDay = chrono::year(9999) / 12 / 31;

// Never released, since the interpreter is gone when static objects are destroyed.
nb::handle decimal_class;
nb::handle uuid_class;
nb::handle mapping_class;
nb::handle sequence_class;

nb::object Checked(PyObject* created) {
  if (created == nullptr) throw nb::python_error();
  return nb::steal(created);
}

[[noreturn]] void ThrowOutOfRange(const std::string& type) {
  throw DataError("A value in the result is outside the range of Python's " + type +
                  ". CAST it to VARCHAR, or read the result with to_arrow().");
}

// Turns the infinities into the first and last values that Python has.
template <typename T>
T Finite(T value, T first, T last, const char* type) {
  if (value == std::numeric_limits<T>::max()) return last;
  if (value == -std::numeric_limits<T>::max()) return first;
  if (value < first || value > last) ThrowOutOfRange(type);
  return value;
}

struct CalendarDay {
  explicit CalendarDay(chrono::year_month_day date)
      : year(date.year()),
        month(static_cast<int>(unsigned{date.month()})),
        day(static_cast<int>(unsigned{date.day()})) {}
  int year, month, day;
};

struct TimeOfDay {
  explicit TimeOfDay(int64_t micros)
      : hour(static_cast<int>(micros / kMicrosPerSecond / 3600)),
        minute(static_cast<int>(micros / kMicrosPerSecond / 60 % 60)),
        second(static_cast<int>(micros / kMicrosPerSecond % 60)),
        micro(static_cast<int>(micros % kMicrosPerSecond)) {}
  int hour, minute, second, micro;
};

nb::object ToTuple(const std::vector<Value>& values) {
  nb::object tuple = Checked(PyTuple_New(std::ssize(values)));
  Py_ssize_t position = 0;
  for (const Value& value : values) {
    PyTuple_SET_ITEM(tuple.ptr(), position++, ToPython(value).release().ptr());
  }
  return tuple;
}

struct PythonMaker {
  nb::object operator()(std::monostate) const { return nb::none(); }
  nb::object operator()(bool value) const { return nb::bool_(value); }
  nb::object operator()(int64_t value) const { return nb::int_(value); }
  nb::object operator()(double value) const { return nb::float_(value); }
  nb::object operator()(const std::string& text) const { return nb::str(text.data(), text.size()); }
  nb::object operator()(const Blob& blob) const {
    return nb::bytes(blob.bytes.data(), blob.bytes.size());
  }
  nb::object operator()(const BigInteger& integer) const {
    return Checked(PyLong_FromString(integer.digits.c_str(), nullptr, 10));
  }
  nb::object operator()(const Decimal& decimal) const { return decimal_class(decimal.digits); }
  nb::object operator()(const Uuid& uuid) const { return uuid_class(uuid.text); }

  nb::object operator()(Date date) const {
    const auto days = Finite<int32_t>(date.days, kFirstDay.time_since_epoch().count(),
                                      kLastDay.time_since_epoch().count(), "date");
    const CalendarDay day{chrono::sys_days(chrono::days(days))};
    return Checked(PyDate_FromDate(day.year, day.month, day.day));
  }

  nb::object operator()(Time value) const {
    if (value.micros >= kMicrosPerDay) ThrowOutOfRange("time");
    const TimeOfDay time(value.micros);
    return Checked(PyTime_FromTime(time.hour, time.minute, time.second, time.micro));
  }

  nb::object operator()(Timestamp timestamp) const {
    const chrono::sys_time<Micros> instant{Micros(Finite<int64_t>(
        timestamp.micros, Micros(kFirstDay.time_since_epoch()).count(),
        Micros(kLastDay.time_since_epoch()).count() + kMicrosPerDay - 1, "datetime"))};
    const auto midnight = chrono::floor<chrono::days>(instant);
    const CalendarDay day(midnight);
    const TimeOfDay time((instant - midnight).count());
    return Checked(PyDateTimeAPI->DateTime_FromDateAndTime(
        day.year, day.month, day.day, time.hour, time.minute, time.second, time.micro,
        timestamp.with_time_zone ? PyDateTime_TimeZone_UTC : Py_None, PyDateTimeAPI->DateTimeType));
  }

  nb::object operator()(Interval interval) const {
    const int64_t days =
        (interval.months * kDaysPerMonth) + interval.days + (interval.micros / kMicrosPerDay);
    if (std::abs(days) >= kMaxTimedeltaDays) ThrowOutOfRange("timedelta");
    const int64_t micros = interval.micros % kMicrosPerDay;
    return Checked(PyDelta_FromDSU(static_cast<int>(days),
                                   static_cast<int>(micros / kMicrosPerSecond),
                                   static_cast<int>(micros % kMicrosPerSecond)));
  }

  nb::object operator()(const List& list) const {
    nb::list items;
    for (const Value& item : list.items) items.append(ToPython(item));
    return items;
  }

  nb::object operator()(const Struct& record) const {
    nb::dict fields;
    for (size_t i = 0; i < record.names.size(); ++i) {
      fields[(*this)(record.names[i])] = ToPython(record.values[i]);
    }
    return fields;
  }

  nb::object operator()(const Map& map) const {
    nb::list pairs;
    for (size_t i = 0; i < map.keys.size(); ++i) {
      pairs.append(nb::make_tuple(ToPython(map.keys[i]), ToPython(map.values[i])));
    }
    const bool has_unhashable_keys = std::ranges::any_of(map.keys, [](const Value& key) {
      return std::holds_alternative<List>(key) || std::holds_alternative<Struct>(key) ||
             std::holds_alternative<Map>(key);
    });
    if (has_unhashable_keys) return pairs;
    return nb::dict().type()(pairs);
  }
};

std::string ToText(nb::handle text) {
  Py_ssize_t size = 0;
  const char* bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (bytes == nullptr) throw nb::python_error();
  return {bytes, static_cast<size_t>(size)};
}

Value FromInteger(nb::handle integer) {
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(integer.ptr(), &overflow);
  if (overflow == 0) return value;
  return BigInteger{ToText(Checked(PyNumber_ToBase(integer.ptr(), 10)))};
}

Value FromDecimal(nb::handle decimal) {
  if (!nb::cast<bool>(decimal.attr("is_finite")())) return nb::cast<double>(nb::float_(decimal));
  return Decimal{ToText(decimal.attr("__format__")("f"))};
}

Date FromDate(PyObject* date) {
  const chrono::sys_days day = chrono::year(PyDateTime_GET_YEAR(date)) /
                               PyDateTime_GET_MONTH(date) / PyDateTime_GET_DAY(date);
  return {static_cast<int32_t>(day.time_since_epoch().count())};
}

int64_t MicrosOfDay(int64_t hour, int64_t minute, int64_t second, int64_t micro) {
  return (((((hour * 60) + minute) * 60) + second) * kMicrosPerSecond) + micro;
}

Interval FromTimedelta(PyObject* delta) {
  return {.days = PyDateTime_DELTA_GET_DAYS(delta),
          .micros = MicrosOfDay(0, 0, PyDateTime_DELTA_GET_SECONDS(delta),
                                PyDateTime_DELTA_GET_MICROSECONDS(delta))};
}

Timestamp FromDatetime(PyObject* datetime) {
  const int64_t local_micros =
      (FromDate(datetime).days * kMicrosPerDay) +
      MicrosOfDay(PyDateTime_DATE_GET_HOUR(datetime), PyDateTime_DATE_GET_MINUTE(datetime),
                  PyDateTime_DATE_GET_SECOND(datetime), PyDateTime_DATE_GET_MICROSECOND(datetime));
  const nb::object utc_offset = nb::handle(datetime).attr("utcoffset")();
  if (utc_offset.is_none()) return {.micros = local_micros};
  const Interval offset = FromTimedelta(utc_offset.ptr());
  return {.micros = local_micros - (offset.days * kMicrosPerDay) - offset.micros,
          .with_time_zone = true};
}

Value FromTime(PyObject* time) {
  // Text keeps the offset, and parses as a TIMETZ.
  if (PyDateTime_TIME_GET_TZINFO(time) != Py_None) return ToText(nb::str(time));
  return Time{MicrosOfDay(PyDateTime_TIME_GET_HOUR(time), PyDateTime_TIME_GET_MINUTE(time),
                          PyDateTime_TIME_GET_SECOND(time), PyDateTime_TIME_GET_MICROSECOND(time))};
}

Value FromPython(nb::handle object, int depth);

std::vector<Value> FromIterable(nb::handle items, int depth) {
  std::vector<Value> values;
  for (const nb::handle item : items) values.push_back(FromPython(item, depth + 1));
  return values;
}

// A STRUCT if every key is text, since that also casts to a MAP.
Value FromMapping(nb::handle mapping, int depth) {
  Map map{FromIterable(mapping, depth), FromIterable(mapping.attr("values")(), depth)};
  const auto is_text = [](const Value& key) { return std::holds_alternative<std::string>(key); };
  if (map.keys.empty() || !std::ranges::all_of(map.keys, is_text)) return map;
  Struct record{.values = std::move(map.values)};
  for (const Value& key : map.keys) record.names.push_back(key.as<std::string>());
  return record;
}

Value FromPython(nb::handle object, int depth) {
  if (depth > kMaxNesting) throw DataError("A parameter is nested too deeply, or contains itself.");
  PyObject* raw = object.ptr();
  if (object.is_none()) return {};
  if (PyBool_Check(raw)) return raw == Py_True;
  if (PyLong_Check(raw)) return FromInteger(object);
  if (PyFloat_Check(raw)) return PyFloat_AS_DOUBLE(raw);
  if (PyUnicode_Check(raw)) return ToText(object);
  if (PyBytes_Check(raw)) return Blob{{PyBytes_AS_STRING(raw), nb::len(object)}};
  if (PyList_Check(raw) || PyTuple_Check(raw)) return List{FromIterable(object, depth)};
  // Not subclasses, of which pandas's NaT is one.
  if (PyDateTime_CheckExact(raw)) return FromDatetime(raw);
  if (PyDate_CheckExact(raw)) return FromDate(raw);
  if (PyTime_Check(raw)) return FromTime(raw);
  if (PyDelta_CheckExact(raw)) return FromTimedelta(raw);
  if (nb::isinstance(object, decimal_class)) return FromDecimal(object);
  if (nb::isinstance(object, uuid_class)) return Uuid{ToText(nb::str(object))};
  if (nb::isinstance(object, mapping_class)) return FromMapping(object, depth);
  return FromPython(nb::module_::import_("upwell._parameters").attr("to_builtin")(object),
                    depth + 1);
}

nb::handle ImportClass(const char* module, const char* name) {
  return nb::object(nb::module_::import_(module).attr(name)).release();
}

}  // namespace

void InitializeValues() {
  PyDateTime_IMPORT;
  if (PyDateTimeAPI == nullptr) throw nb::python_error();
  decimal_class = ImportClass("decimal", "Decimal");
  uuid_class = ImportClass("uuid", "UUID");
  mapping_class = ImportClass("collections.abc", "Mapping");
  sequence_class = ImportClass("collections.abc", "Sequence");
}

nb::object ToPython(const Value& value) { return std::visit(PythonMaker(), value.variant()); }

nb::list RowsToPython(const std::vector<Row>& rows) {
  nb::list tuples;
  for (const Row& row : rows) tuples.append(ToTuple(row));
  return tuples;
}

nb::str MessageToPython(const std::string& message) {
  return nb::borrow<nb::str>(
      Checked(PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "backslashreplace")));
}

Parameters ToParameters(nb::handle parameters) {
  Parameters converted;
  if (parameters.is_none()) return converted;
  if (!PyList_Check(parameters.ptr()) && !PyTuple_Check(parameters.ptr())) {
    if (nb::isinstance(parameters, mapping_class)) {
      for (const nb::handle name : parameters) converted.names.push_back(ToText(nb::str(name)));
      converted.values = FromIterable(parameters.attr("values")(), 0);
      return converted;
    }
    const bool is_text = PyUnicode_Check(parameters.ptr()) || PyBytes_Check(parameters.ptr());
    const bool is_array = nb::hasattr(parameters, "__array__");
    if (is_text || !(is_array || nb::isinstance(parameters, sequence_class))) {
      nb::raise_type_error("Parameters must be a sequence or a mapping, such as [value], not %s.",
                           Py_TYPE(parameters.ptr())->tp_name);
    }
  }
  converted.values = FromIterable(parameters, 0);
  return converted;
}

}  // namespace upwell::python
