// Import and export. DuckDB's readers and writers, and Arrow's, do all the parsing.

#include <arrow/io/file.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>

#include "sql/catalog/table_entry.h"
#include "sql/engine.h"
#include "sql/errors.h"
#include "sql/parse/names.h"
#include "sql/statements/csv_source.h"
#include "sql/statements/json_source.h"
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

// Errors name the file, and do not quote SQL that the user never wrote.
template <typename Work>
auto AboutFile(const char* verb, const std::string& file, const Work& work) {
  try {
    return FromDuckDb(work);
  } catch (const Error& error) {
    std::string cause = ExplainCsvError(error.what());
    ThrowError(error.kind(),
               Concat("Cannot ", verb, " ", file, ". ", cause.substr(0, cause.find("\n\nLINE "))),
               error.sqlstate());
  }
}

// Empty if there is no such table.
ColumnTypes TypesOf(Session& session, const NameParts& table) {
  ColumnTypes types;
  Client& client = session.client();
  ObjectPtr object = FindRelation(client, table);
  if (!object) return types;
  RequireTable(*object, "Adding rows");
  SchemaPtr schema = session.transaction().Table(object->id)->schema;
  client.WithCatalog([&] {
    for (const Field& field : schema->fields) {
      types[Lower(field.name)] = field.computation
                                     ? dd::LogicalType::VARCHAR
                                     : session.engine().TypeOf(client.context(), field.sql_type);
    }
  });
  return types;
}

std::string SourceOf(Client& client, const std::string& file, const ReaderOptions& options,
                     const ColumnTypes& wanted) {
  switch (FormatOf(file)) {
    case Format::kParquet:
      return ReaderCall("read_parquet", file, options);
    case Format::kJson:
    case Format::kJsonLines:
      return JsonSource(client, file, options, wanted);
    default:
      return CsvSource(client, file, options, wanted);
  }
}

// Makes an empty table whose columns suit all the files.
void CreateForAll(Session& session, const NameParts& table, const std::vector<std::string>& files,
                  const ReaderOptions& options) {
  std::set<std::string> seen;
  std::vector<std::string> shapes;
  for (const std::string& file : files) {
    std::vector<std::string> columns;
    AboutFile("import", file, [&] {
      for (const auto& [name, type] :
           DescribeSource(session.client(), SourceOf(session.client(), file, options, {}))) {
        columns.push_back(Concat("NULL::", type.ToString(), " AS ", Quote(name, '"')));
      }
    });
    if (seen.insert(Join(columns)).second) shapes.push_back("SELECT " + Join(columns));
  }
  CreateFrom(session, table, Concat("(", Join(shapes, " UNION ALL BY NAME "), ") LIMIT 0"), false);
}

int64_t Load(Session& session, const NameParts& table, const std::string& source) {
  CursorPtr loaded = FindRelation(session.client(), table)
                         ? AppendFrom(session, table, source)
                         : CreateFrom(session, table, source, false);
  return loaded->rows_changed().value_or(0);
}

int64_t LoadArrow(Session& session, const NameParts& table, const std::string& file) {
  auto reader =
      Unwrap(arrow::ipc::RecordBatchFileReader::Open(Unwrap(arrow::io::ReadableFile::Open(file))));
  auto next = [reader, index = 0]() mutable -> arrow::Result<std::shared_ptr<arrow::RecordBatch>> {
    if (index == reader->num_record_batches()) return nullptr;
    ARROW_ASSIGN_OR_RAISE(auto batch, reader->ReadRecordBatch(index++));
    ARROW_RETURN_NOT_OK(batch->ValidateFull());
    return batch;
  };
  ScopedStream stream(session, Unwrap(arrow::RecordBatchReader::MakeFromIterator(
                                   arrow::MakeFunctionIterator(next), reader->schema())));
  return Load(session, table, ScopedStream::kName);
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

CursorPtr WriteFile(Session& session, const NameParts& table, const std::string& file) {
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

}  // namespace

CursorPtr ImportFiles(Session& session, const NameParts& table,
                      const std::vector<std::string>& files, const std::string& options) {
  session.client().access().RequireAdmin("read files");
  if (files.empty()) Refuse("Import needs at least one file.");
  Format format = FormatOf(files.front());
  if (!std::ranges::all_of(files,
                           [&](const std::string& file) { return FormatOf(file) == format; })) {
    Refuse("The files of one import must be of one format.");
  }
  ReaderOptions given = ParseReaderOptions(options);
  if (format == Format::kArrow && !given.empty()) Refuse("Arrow files take no options.");
  if (format != Format::kArrow && files.size() > 1 && !FindRelation(session.client(), table)) {
    CreateForAll(session, table, files, given);
  }
  ColumnTypes wanted = TypesOf(session, table);
  int64_t rows = 0;
  for (const std::string& file : files) {
    rows += AboutFile("import", file, [&] {
      return format == Format::kArrow
                 ? LoadArrow(session, table, file)
                 : Load(session, table, SourceOf(session.client(), file, given, wanted));
    });
  }
  return session.Count(rows);
}

CursorPtr ExportFile(Session& session, const NameParts& table, const std::string& file) {
  namespace fs = std::filesystem;
  session.client().access().RequireAdmin("write files");
  FormatOf(file);
  return AboutFile("export to", file, [&] {
    // The file is replaced only by a whole one, as any object on S3 is.
    if (file.starts_with("s3://")) return WriteFile(session, table, file);
    fs::path target = fs::weakly_canonical(file);
    fs::path draft =
        target.parent_path() / Concat(".", RandomNumber(), ".", fs::path(file).filename().string());
    try {
      CursorPtr count = WriteFile(session, table, draft);
      if (fs::exists(target)) fs::permissions(draft, fs::status(target).permissions());
      fs::rename(draft, target);
      return count;
    } catch (...) {
      std::error_code ignored;
      fs::remove(draft, ignored);
      throw;
    }
  });
}

}  // namespace upwell::sql
