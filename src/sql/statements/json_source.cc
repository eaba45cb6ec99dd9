#include "sql/statements/json_source.h"

#include "sql/statements/loading.h"

namespace upwell::sql {

std::string JsonSource(Client& client, const std::string& file, const ReaderOptions& given,
                       const ColumnTypes& wanted) {
  if (given.contains("columns")) return ReaderCall("read_json", file, given);
  // No guess at the order of day and month, and no key missed for coming late.
  ReaderOptions options = WithDefaults(given, {{"dateformat", "'iso'"}, {"sample_size", "-1"}});
  std::string sniffed = ReaderCall("read_json", file, options);
  std::vector<std::string> columns;
  for (auto [name, type] : DescribeSource(client, sniffed)) {
    if (name == "json" && type.IsJSONType() && !given.contains("records") &&
        !wanted.contains(name)) {
      RefuseData(
          "The file is empty, or its values are not all objects. To read any values as one column, "
          "give the option records = false.");
    }
    std::string column = Quote(name, '"');
    auto found = wanted.find(Lower(name));
    const dd::LogicalType& target = found == wanted.end() ? type : found->second;
    if (target.id() == dd::LogicalTypeId::DECIMAL && type.IsFloating() &&
        HasRows(client, sniffed,
                Concat("abs(", column, ") >= 1e", 15 - dd::DecimalType::GetScale(target), " AND ",
                       column, " <> printf('%.15g', ", column, ")::DOUBLE"))) {
      RefuseData(
          "Column ", column,
          " has numbers of more than 15 digits, which would be rounded. Put them in quotes.");
    }
    bool is_date = type.id() == dd::LogicalTypeId::DATE;
    std::string format = is_date ? "dateformat" : "timestampformat";
    if ((is_date || type.id() == dd::LogicalTypeId::TIMESTAMP) &&
        target.id() != dd::LogicalTypeId::VARCHAR && !given.contains(format) &&
        HasRows(client,
                ReaderCall("read_json", file,
                           WithDefaults(given, {{"columns", "{" + column + ": 'VARCHAR'}"}})),
                "regexp_matches(" + column + R"(, '^\d\d?-'))")) {
      RefuseData("The dates in ", column, " are ambiguous. Give their order in an option such as ",
                 format, is_date ? " = '%d-%m-%y'." : " = '%d-%m-%Y %H:%M:%S'.");
    }
    // The reader would round numbers and drop fields, where AppendFrom refuses to.
    if (!target.IsNumeric() && !target.IsNested() && !type.IsTemporal()) type = target;
    if (target.id() == dd::LogicalTypeId::VARCHAR) type = target;
    columns.push_back(Concat(column, ": ", Quote(type.ToString(), '\'')));
  }
  if (wanted.empty()) return sniffed;
  return ReaderCall("read_json", file,
                    WithDefaults(given, {{"columns", "{" + Join(columns) + "}"}}));
}

}  // namespace upwell::sql
