// Import and export. DuckDB's readers and writers, and Arrow's, do all the parsing.

#include <arrow/io/file.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>

#include "sql/errors.h"
#include "sql/parse/names.h"
#include "sql/statements/loading.h"
#include "storage/arrow_status.h"

namespace upwell::sql {
namespace {

enum class Format { kCsv, kTsv, kJson, kJsonLines, kParquet, kArrow };

Format FormatOf(const std::string& file) {
  static const std::map<std::string, Format> kEndings = {
      {".csv", Format::kCsv},         {".txt", Format::kCsv},
      {".tsv", Format::kTsv},         {".json", Format::kJson},
      {".jsonl", Format::kJsonLines}, {".ndjson", Format::kJsonLines},
      {".parquet", Format::kParquet}, {".arrow", Format::kArrow},
      {".feather", Format::kArrow}};
  std::filesystem::path path(Lower(file));
  if (path.extension() == ".gz" || path.extension() == ".zst") path = path.stem();
  auto found = kEndings.find(path.extension());
  if (found == kEndings.end()) {
    Refuse("Cannot tell the format of ", file,
           " by its ending. Use .csv, .tsv, .json, .jsonl, .parquet or .arrow.");
  }
  return found->second;
}

std::string ReaderCall(const char* function, const std::vector<std::string>& files,
                       const std::string& options) {
  std::vector<std::string> quoted;
  quoted.reserve(files.size());
  for (const std::string& file : files) quoted.push_back(Quote(file, '\''));
  return Concat(function, "([", Join(quoted),
                "], union_by_name = ", files.size() > 1 ? "true" : "false",
                options.empty() ? "" : ", ", options, ")");
}

// A spreadsheet saves its empty rows as separators alone.
std::string CsvSource(const std::vector<std::string>& files, const std::string& options) {
  return Concat("(FROM ", ReaderCall("read_csv", files, options),
                " WHERE concat(*COLUMNS(*)) <> '')");
}

CursorPtr Load(Session& session, const NameParts& table, const std::string& source) {
  return FindRelation(session.client(), table) ? AppendFrom(session, table, source)
                                               : CreateFrom(session, table, source, false);
}

CursorPtr ImportArrow(Session& session, const NameParts& table,
                      const std::vector<std::string>& files) {
  int64_t rows = 0;
  for (const std::string& file : files) {
    auto reader = Unwrap(
        arrow::ipc::RecordBatchFileReader::Open(Unwrap(arrow::io::ReadableFile::Open(file))));
    auto next = [reader,
                 index = 0]() mutable -> arrow::Result<std::shared_ptr<arrow::RecordBatch>> {
      if (index == reader->num_record_batches()) return nullptr;
      ARROW_ASSIGN_OR_RAISE(auto batch, reader->ReadRecordBatch(index++));
      ARROW_RETURN_NOT_OK(batch->ValidateFull());
      return batch;
    };
    ScopedStream stream(session, Unwrap(arrow::RecordBatchReader::MakeFromIterator(
                                     arrow::MakeFunctionIterator(next), reader->schema())));
    rows += Load(session, table, ScopedStream::kName)->rows_changed().value_or(0);
  }
  return session.Count(rows);
}

CursorPtr ExportArrow(Session& session, const std::string& query, const std::string& file) {
  CursorPtr cursor = session.Run(query);
  auto output = Unwrap(arrow::io::FileOutputStream::Open(file));
  auto writer = Unwrap(arrow::ipc::MakeFileWriter(output, cursor->ArrowSchema()));
  int64_t rows = 0;
  while (std::shared_ptr<arrow::RecordBatch> batch = cursor->NextBatch()) {
    Check(writer->WriteRecordBatch(*batch));
    rows += batch->num_rows();
  }
  Check(writer->Close());
  Check(output->Close());
  return session.Count(rows);
}

}  // namespace

CursorPtr ImportFiles(Session& session, const NameParts& table,
                      const std::vector<std::string>& files, const std::string& options) {
  if (files.empty()) Refuse("Import needs at least one file.");
  Format format = FormatOf(files.front());
  if (!std::ranges::all_of(files,
                           [&](const std::string& file) { return FormatOf(file) == format; })) {
    Refuse("The files of one import must be of one format.");
  }
  switch (format) {
    case Format::kArrow:
      return ImportArrow(session, table, files);
    case Format::kParquet:
      return Load(session, table, ReaderCall("read_parquet", files, options));
    case Format::kJson:
    case Format::kJsonLines:
      return Load(session, table, ReaderCall("read_json", files, options));
    default:
      return Load(session, table, CsvSource(files, options));
  }
}

CursorPtr ExportFile(Session& session, const NameParts& table, const std::string& file) {
  std::string query = "FROM " + ToSql(table);
  const char* options = "FORMAT csv";
  switch (FormatOf(file)) {
    case Format::kArrow:
      return ExportArrow(session, query, file);
    case Format::kTsv:
      options = "FORMAT csv, DELIMITER '\t'";
      break;
    case Format::kJson:
      options = "FORMAT json, ARRAY true";
      break;
    case Format::kJsonLines:
      options = "FORMAT json";
      break;
    case Format::kParquet:
      options = "FORMAT parquet";
      break;
    case Format::kCsv:
      break;
  }
  return session.Run(Concat("COPY (", query, ") TO ", Quote(file, '\''), " (", options, ")"));
}

}  // namespace upwell::sql
