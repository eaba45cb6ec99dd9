#include <array>
#include <charconv>
#include <cmath>
#include <set>
#include <string>
#include <variant>

#include "cli/formats.h"
#include "cli/iso8601.h"

namespace upwell::cli {
namespace {

void AppendHex(unsigned char byte, std::string& out) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  out += kDigits[byte >> 4];
  out += kDigits[byte & 15];
}

void AppendString(std::string_view text, std::string& out) {
  out += '"';
  for (const char byte : text) {
    if (byte == '"' || byte == '\\') {
      out += {'\\', byte};
    } else if (byte == '\n') {
      out += "\\n";
    } else if (static_cast<unsigned char>(byte) < 0x20) {
      out += "\\u00";
      AppendHex(byte, out);
    } else {
      out += byte;
    }
  }
  out += '"';
}

// Appends the values of one column.
class ValueWriter {
 public:
  ValueWriter(std::string_view sql_type, std::string& out) : out_(out) {
    const std::string_view element_type = sql_type.substr(0, sql_type.find('['));
    is_float_ = element_type == "FLOAT";
    is_json_ = element_type == "JSON";
  }

  void Append(const Value& value) const { std::visit(*this, value.variant()); }

  void operator()(std::monostate /*null*/) const { out_ += "null"; }
  void operator()(bool value) const { out_ += value ? "true" : "false"; }
  void operator()(int64_t value) const { out_ += std::to_string(value); }
  void operator()(const BigInteger& value) const { out_ += value.digits; }
  void operator()(const Uuid& value) const { AppendString(value.text, out_); }
  void operator()(Date value) const { AppendString(ToIso8601(value), out_); }
  void operator()(Time value) const { AppendString(ToIso8601(value), out_); }
  void operator()(Timestamp value) const { AppendString(ToIso8601(value), out_); }
  void operator()(Interval value) const { AppendString(ToIso8601(value), out_); }

  void operator()(const Decimal& value) const {
    // SQL may leave out the zero before the point.
    std::string digits = value.digits;
    const size_t start = digits.starts_with('-') ? 1 : 0;
    if (digits[start] == '.') digits.insert(start, "0");
    out_ += digits;
  }

  void operator()(double value) const {
    if (!std::isfinite(value)) {
      AppendString(std::isnan(value) ? "NaN" : (value < 0 ? "-Infinity" : "Infinity"), out_);
      return;
    }
    std::array<char, 32> buffer{};
    char* const begin = buffer.data();
    char* const limit = begin + buffer.size();
    const std::string_view digits(
        begin, is_float_ ? std::to_chars(begin, limit, static_cast<float>(value)).ptr
                         : std::to_chars(begin, limit, value).ptr);
    out_ += digits;
    if (digits.find_first_of(".e") == std::string_view::npos) out_ += ".0";
  }

  void operator()(const std::string& value) const {
    if (is_json_) {
      out_ += value;
    } else {
      AppendString(value, out_);
    }
  }

  // Spelled as SQL spells it, so that a cast reads it back.
  void operator()(const Blob& value) const {
    std::string text;
    for (const char byte : value.bytes) {
      if (byte >= ' ' && byte <= '~' && byte != '\\' && byte != '\'' && byte != '"') {
        text += byte;
      } else {
        text += "\\x";
        AppendHex(byte, text);
      }
    }
    AppendString(text, out_);
  }

  void operator()(const List& value) const {
    out_ += '[';
    for (size_t i = 0; i < value.items.size(); ++i) {
      if (i > 0) out_ += ',';
      Append(value.items[i]);
    }
    out_ += ']';
  }

  void operator()(const Struct& value) const {
    const bool is_tuple = !value.values.empty() && (value.names.empty() || value.names[0].empty());
    if (is_tuple) {
      (*this)(List{value.values});
    } else {
      (*this)(Map{{value.names.begin(), value.names.end()}, value.values});
    }
  }

  void operator()(const Map& value) const {
    out_ += '{';
    for (size_t i = 0; i < value.keys.size(); ++i) {
      if (i > 0) out_ += ',';
      std::string key;
      ValueWriter("", key).Append(value.keys[i]);
      if (key.starts_with('"')) {
        out_ += key;
      } else {
        AppendString(key, out_);
      }
      out_ += ':';
      Append(value.values[i]);
    }
    out_ += '}';
  }

 private:
  std::string& out_;
  bool is_float_;
  bool is_json_;
};

// A reader would keep only one of two equal keys, so a repeated name gets a number.
std::vector<std::string> QuotedKeys(const std::vector<Column>& columns) {
  std::set<std::string> taken;
  std::vector<std::string> keys;
  for (const Column& column : columns) {
    std::string name = column.name;
    for (int i = 1; !taken.insert(name).second; ++i) name = column.name + "_" + std::to_string(i);
    AppendString(name, keys.emplace_back());
  }
  return keys;
}

}  // namespace

void WriteJson(Result& result, const Sink& sink) {
  const std::vector<std::string> keys = QuotedKeys(result.columns());
  std::string out = "[";
  std::vector<ValueWriter> writers;
  for (const Column& column : result.columns()) writers.emplace_back(column.type, out);

  std::string_view row_separator;
  for (std::vector<Row> rows; !(rows = result.NextRows()).empty(); out.clear()) {
    for (const Row& row : rows) {
      out += row_separator;
      row_separator = ",\n ";
      for (size_t i = 0; i < row.size(); ++i) {
        out += i == 0 ? '{' : ',';
        out += keys[i];
        out += ':';
        writers[i].Append(row[i]);
      }
      out += '}';
    }
    sink(out);
  }
  sink(out + "]\n");
}

}  // namespace upwell::cli
