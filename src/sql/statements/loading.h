#pragma once

// Getting data frames and files in and out. Each call is the body of one statement.

#include <string>
#include <vector>

#include "sql/parse/tokens.h"
#include "sql/session.h"

namespace upwell::sql {

// Shows a stream to the session's queries while it lives.
class ScopedStream {
 public:
  // Stands for the stream in a FROM clause.
  static constexpr const char* kName = "__upwell_stream";

  ScopedStream(Session& session, std::shared_ptr<arrow::RecordBatchReader> stream);
  ScopedStream(const ScopedStream&) = delete;
  ScopedStream& operator=(const ScopedStream&) = delete;
  ~ScopedStream();

 private:
  Client& client_;
};

// `source` is anything that may follow FROM.
CursorPtr CreateFrom(Session& session, const NameParts& table, const std::string& source,
                     bool replace);
// Matches columns by name, and converts values wherever nothing is lost.
CursorPtr AppendFrom(Session& session, const NameParts& table, const std::string& source);
CursorPtr UpsertFrom(Session& session, const NameParts& table, const std::string& source,
                     const std::vector<std::string>& keys);

struct SourceColumn {
  std::string name;
  dd::LogicalType type;
};
std::vector<SourceColumn> DescribeSource(Client& client, const std::string& source);

CursorPtr ImportFiles(Session& session, const NameParts& table,
                      const std::vector<std::string>& files, const std::string& options);
CursorPtr ExportFile(Session& session, const NameParts& table, const std::string& file);

}  // namespace upwell::sql
