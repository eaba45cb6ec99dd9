#include "sql/statements/csv_source.h"

#include "sql/statements/loading.h"

namespace upwell::sql {
namespace {

constexpr size_t kSampleLines = 100;

std::string Literal(std::string_view text) { return Quote(text, '\''); }
bool Holds(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }
bool HasText(std::string_view line) { return line.find_first_not_of(" \t") != line.npos; }
bool HasSeparator(std::string_view line) {
  bool is_one_value = line.starts_with('"') && line.find('"', 1) == line.size() - 1;
  return !is_one_value && line.find_first_of(",;|\t") != line.npos;
}

struct CsvColumn {
  std::string name;
  std::string sniffed_type;
  std::string type;

  std::string Sql() const { return Quote(name, '"'); }
};

// What the sniffer makes of a file.
struct Layout {
  std::string delimiter, quote, escape;
  size_t skip = 0;
  bool has_header = false;
  std::string date_format, timestamp_format;
  std::vector<CsvColumn> columns;
};

class CsvFile {
 public:
  CsvFile(Client& client, const std::string& file, const ReaderOptions& options)
      : client_(client), file_(file), given_(options) {}

  std::string Source(const ColumnTypes& wanted) {
    FindLayout();
    std::vector<std::string> unnamed = UnnamedColumns();
    ChooseTypes(wanted);
    SettleDateOrder("dateformat", "DATE", layout_.date_format);
    SettleDateOrder("timestampformat", "TIMESTAMP", layout_.timestamp_format);
    RefuseAlteredValues(wanted);
    if (layout_.skip > 0 && !Given("skip")) {
      client_.statement().notices->Add(Concat("Took line ", layout_.skip + 1, " of ", file_,
                                              " for its header, and skipped what is above."));
    }
    // A spreadsheet saves its empty rows as separators alone.
    return Concat("(SELECT *", unnamed.empty() ? "" : " EXCLUDE (" + Join(unnamed) + ")", " FROM ",
                  Reader(/*as_text=*/false), " WHERE concat(*COLUMNS(*)) <> '')");
  }

 private:
  bool Given(const char* option) const { return given_.contains(option); }
  std::string GivenOr(const char* option, const char* fallback) const {
    return Given(option) ? given_.at(option) : fallback;
  }
  size_t FirstLineThat(const auto& matches) const {
    return std::ranges::find_if(lines_, matches) - lines_.begin();
  }

  Layout Sniff(ReaderOptions hints) const {
    // Left to itself, the sniffer drops rows that start with #.
    hints.insert({{"comment", "''"}, {"force_match", "false"}});
    std::vector<dd::Value> row =
        QueryValues(client_,
                    "SELECT Delimiter, Quote, Escape, SkipRows, HasHeader, DateFormat, "
                    "TimestampFormat, Columns FROM " +
                        ReaderCall("sniff_csv", file_, WithDefaults(given_, hints)))
            .at(0);
    auto text = [&](size_t i) {
      return row[i].IsNull() || row[i].ToString() == "(empty)" ? "" : row[i].ToString();
    };
    Layout layout{text(0), text(1), text(2), row[3].GetValue<uint32_t>(), row[4].GetValue<bool>(),
                  text(5), text(6)};
    for (const dd::Value& column : dd::ListValue::GetChildren(row[7])) {
      const auto& parts = dd::StructValue::GetChildren(column);
      layout.columns.push_back({parts[0].ToString(), parts[1].ToString(), parts[1].ToString()});
    }
    return layout;
  }

  std::vector<std::string> FirstLines(size_t count) const {
    ReaderOptions options = {{"columns", "{line: 'VARCHAR'}"},
                             {"auto_detect", "false"},
                             {"header", "false"},
                             {"delim", "''"},
                             {"quote", "''"},
                             {"escape", "''"},
                             {"ignore_errors", "true"},
                             {"strict_mode", "false"}};
    for (const char* option : {"encoding", "compression"}) {
      if (Given(option)) options[option] = given_.at(option);
    }
    std::vector<std::string> lines;
    for (const auto& row :
         QueryValues(client_, Concat("SELECT coalesce(line, '') FROM ",
                                     ReaderCall("read_csv", file_, options), " LIMIT ", count))) {
      lines.push_back(row[0].ToString());
    }
    return lines;
  }

  // Every guess is spelled out, so that the reader makes no other and names the line that is bad.
  std::string Reader(bool as_text) const {
    std::vector<std::string> columns;
    columns.reserve(layout_.columns.size());
    for (const CsvColumn& column : layout_.columns) {
      columns.push_back(Concat(column.Sql(), ": ", Literal(as_text ? "VARCHAR" : column.type)));
    }
    ReaderOptions options = WithDefaults(given_, formats_);
    for (const char* in_columns : {"names", "types", "all_varchar", "auto_detect"})
      options.erase(in_columns);
    std::string quote = Literal(layout_.quote.empty() ? "\"" : layout_.quote);
    options.insert({{"auto_detect", "false"},
                    {"columns", "{" + Join(columns) + "}"},
                    {"delim", Literal(layout_.delimiter)},
                    {"quote", quote},
                    {"escape", layout_.escape.empty() ? GivenOr("quote", quote.c_str())
                                                      : Literal(layout_.escape)},
                    {"skip", Concat(layout_.skip)},
                    {"header", layout_.has_header ? "true" : "false"}});
    return ReaderCall("read_csv", file_, options);
  }

  // The sniffer explains a ragged row away, by skipping all above it or by splitting no line.
  void FindLayout() {
    try {
      layout_ = Sniff({});
    } catch (const DataError& error) {
      RefuseData(ExplainCsvError(error.what()),
                 "\nIf it mixes CRLF and LF line ends, give the option strict_mode = false.");
    }
    lines_ = FirstLines(layout_.skip + kSampleLines);
    size_t first = FirstLineThat(HasText);
    if (first == lines_.size()) RefuseData("The file is empty.");
    if (layout_.columns.size() == 1) TrySplitting();
    if (!Given("skip") && !Given("comment")) {
      // A title holds no separator, and has rows below its header.
      size_t start =
          FirstLineThat([&](const auto& line) { return Holds(line, layout_.delimiter); });
      if (start >= layout_.skip && lines_.size() == layout_.skip + 1) start = first;
      if (start < layout_.skip) StartAtLine(start);
    }
    if (!layout_.has_header && !Given("header") && !Given("names")) {
      RefuseData("No header was found: line ", layout_.skip + 1,
                 " looks like data. Give the option header = true if it is the header, or else "
                 "names = ['a', 'b', ...].");
    }
  }

  void TrySplitting() {
    bool is_mostly_split = 2 * std::ranges::count_if(lines_, HasSeparator) >= std::ssize(lines_);
    size_t start = is_mostly_split ? FirstLineThat(HasSeparator) : layout_.skip;
    Layout lenient = Sniff({{"ignore_errors", "true"}, {"skip", Concat(start)}});
    if (lenient.columns.size() > 1) {
      layout_ = std::move(lenient);
    } else if (is_mostly_split && !Given("delim")) {
      RefuseData(
          "Its lines hold separators, yet it would be read as one column. Give the options delim = "
          "',' (or the file's separator) and skip = the number of lines above the header.");
    }
  }

  // For a line that the sniffer would skip, though it may be the header.
  void StartAtLine(size_t index) {
    size_t sniffed_skip = layout_.skip;
    layout_ = Sniff({{"ignore_errors", "true"},
                     {"skip", Concat(index)},
                     {"delim", Literal(layout_.delimiter)}});
    try {
      QueryValues(client_, "SELECT count(COLUMNS(*)) FROM " + Reader(/*as_text=*/true));
    } catch (const DataError& error) {
      RefuseData("Not every line has the columns of line ", index + 1, ". If the header is line ",
                 sniffed_skip + 1, ", give the option skip = ", sniffed_skip, ".\n", error.what());
    }
  }

  // Those that separators at the ends of lines make, which hold nothing.
  std::vector<std::string> UnnamedColumns() const {
    std::vector<std::string> unnamed;
    if (!layout_.has_header || layout_.skip >= lines_.size()) return unnamed;
    for (size_t i = 0; i < layout_.columns.size(); ++i) {
      const CsvColumn& column = layout_.columns[i];
      bool is_generated =
          column.name.starts_with("column") && ParseNumber(column.name.substr(6)) == i;
      if (!is_generated || Holds(lines_[layout_.skip], column.name) || Given("names")) continue;
      if (!HasRows(client_, Reader(/*as_text=*/true), column.Sql() + " <> ''")) {
        unnamed.push_back(column.Sql());
      } else if (!Given("header")) {
        RefuseData("Line ", layout_.skip + 1, " has no name for column ", i + 1,
                   ". Give the option skip = the number of lines above the header, or header = "
                   "true if this line is the header.");
      }
    }
    return unnamed;
  }

  void ChooseTypes(ColumnTypes wanted) {
    std::string types = GivenOr("types", "");
    if (types.starts_with('{')) {
      for (const SourceColumn& typed : DescribeSource(client_, "(SELECT unnest(" + types + "))")) {
        wanted.erase(Lower(typed.name));
      }
    } else if (!types.empty() || SameName(GivenOr("all_varchar", ""), "true")) {
      return;
    }
    for (CsvColumn& column : layout_.columns) {
      auto found = wanted.find(Lower(column.name));
      if (found != wanted.end()) column.type = found->second.ToString();
    }
  }

  // Accepts a sniffed format only if some value cannot be read with day and month swapped.
  void SettleDateOrder(const char* option, std::string_view type, const std::string& format) {
    if (Given(option) || format.empty() || format.starts_with("%Y-")) return;
    std::string swapped = format;
    std::swap(swapped.at(format.find("%d") + 1), swapped.at(format.find("%m") + 1));
    std::vector<std::string> names;
    std::vector<std::string> proofs;
    for (const CsvColumn& column : layout_.columns) {
      if (column.sniffed_type != type || column.type == "VARCHAR") continue;
      names.push_back(column.Sql());
      proofs.push_back(Concat("try_strptime(", column.Sql(), ", ", Literal(format),
                              ") IS NOT NULL AND try_strptime(", column.Sql(), ", ",
                              Literal(swapped), ") IS NULL"));
    }
    if (names.empty()) return;
    if (Holds(format, "%y")) {
      RefuseData("The dates in ", Join(names),
                 " are ambiguous, as any of their parts could be the year. Give their order in an "
                 "option such as ",
                 option, " = ", Literal(format), ".");
    }
    if (!format.starts_with("%Y") &&
        !HasRows(client_, Reader(/*as_text=*/true), Join(proofs, " OR "))) {
      RefuseData("The dates in ", Join(names),
                 " are ambiguous, as day or month could come first. Give the option ", option,
                 " = ", Literal(format), " or ", option, " = ", Literal(swapped), ".");
    }
    formats_[option] = Literal(format);
  }

  // SQL that is true of text that the reader would round, cut or misread, rather than refuse.
  std::string IsAltered(std::string text, const dd::LogicalType& type) const {
    auto cast = [&](const std::string& to) { return Concat("TRY_CAST(", text, " AS ", to, ")"); };
    bool is_decimal = type.id() == dd::LogicalTypeId::DECIMAL;
    if (is_decimal || type.IsIntegral()) {
      if (Given("thousands"))
        text = Concat("replace(", text, ", ", given_.at("thousands"), ", '')");
      if (Given("decimal_separator"))
        text = Concat("replace(", text, ", ", given_.at("decimal_separator"), ", '.')");
      return Concat("CASE WHEN regexp_matches(", text, ", '[eE]') THEN ", cast(type.ToString()),
                    "::VARCHAR::DOUBLE <> ", cast("DOUBLE"), " ELSE regexp_matches(", text,
                    R"(, '\.\d{)", is_decimal ? dd::DecimalType::GetScale(type) : 0,
                    R"(,}[1-9]') END)");
    }
    bool is_date = type.id() == dd::LogicalTypeId::DATE;
    const char* option = is_date ? "dateformat" : "timestampformat";
    if (!(is_date || type.ToString().starts_with("TIMESTAMP")) || type.IsNested() ||
        Given(option) || formats_.contains(option))
      return "";
    // A cast takes 01/02/24 for a day of the year 1.
    return Concat(cast("TIMESTAMP"), " <> ", cast(is_date ? "DATE" : "TIMESTAMP"),
                  " OR regexp_matches(", text, R"(, '^\s*\d\d?\D\d\d?\D\d\d?\b'))");
  }

  void RefuseAlteredValues(const ColumnTypes& wanted) const {
    std::vector<std::string> cases;
    for (const CsvColumn& column : layout_.columns) {
      auto found = wanted.find(Lower(column.name));
      if (found == wanted.end() || found->second.ToString() != column.type) continue;
      std::string condition = IsAltered(column.Sql(), found->second);
      if (condition.empty()) continue;
      cases.push_back(Concat(" WHEN ", condition, " THEN ", column.Sql(), " || ",
                             Literal(Concat(" cannot go into column ", column.Sql(), " of type ",
                                            column.type, " without loss."))));
    }
    if (cases.empty()) return;
    ValueRows altered =
        QueryValues(client_, Concat("FROM (SELECT row_number() OVER (), CASE", Join(cases, ""),
                                    " END AS fault FROM ", Reader(/*as_text=*/true),
                                    ") WHERE fault IS NOT NULL LIMIT 1"));
    if (altered.empty()) return;
    auto row = altered[0][0].GetValue<uint64_t>();
    RefuseData("Line ", layout_.skip + (layout_.has_header ? 1 : 0) + row,
               " (counting one line for each row): ", altered[0][1].ToString());
  }

  Client& client_;
  const std::string& file_;
  const ReaderOptions& given_;
  ReaderOptions formats_;
  Layout layout_;
  std::vector<std::string> lines_;
};

}  // namespace

std::string CsvSource(Client& client, const std::string& file, const ReaderOptions& options,
                      const ColumnTypes& wanted) {
  bool detects = !options.contains("auto_detect") || SameName(options.at("auto_detect"), "true");
  if (options.contains("columns") || !detects) return ReaderCall("read_csv", file, options);
  return CsvFile(client, file, options).Source(wanted);
}

std::string ExplainCsvError(std::string_view message) {
  if (!Holds(message, "CSV Error on Line") && !Holds(message, "Error when sniffing"))
    return std::string(message);
  constexpr std::string_view kLine = "\nOriginal Line: ";
  if (size_t start = message.find(kLine); start != message.npos) {
    std::string_view line = message.substr(start + kLine.size());
    std::string_view blank = line.substr(0, line.find_first_not_of(" \t\r\n"));
    if (blank.ends_with('\n') && blank.find_first_of(" \t") != blank.npos) {
      return Concat(message.substr(0, start),
                    "\nThe line holds only spaces or tabs. Empty it or remove it.");
    }
  }
  // The listed options are mostly our guesses, and the general fixes would let bad rows through.
  for (const char* tail : {"\n  file = ", "\nPossible fixes:", "\nThe search space used was:"})
    message = message.substr(0, message.rfind(tail));
  return std::string(message.substr(0, message.find_last_not_of('\n') + 1));
}

}  // namespace upwell::sql
