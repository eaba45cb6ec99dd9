#pragma once

#include <deque>
#include <exception>
#include <optional>
#include <vector>

#include "server/postgres/replies.h"
#include "upwell/result.h"

namespace upwell::server::postgres {

Fields FieldsOf(const std::vector<Column>& columns);

// The rows of a result on their way to a client. They are read a batch at a time.
class Rows {
 public:
  Rows(Result result, bool is_in_utc);

  const Fields& fields() const { return fields_; }
  // Makes the values fit an earlier description. Throws ResultTypeChanged if they cannot.
  void ConformTo(const Fields& described);

  // These return false at the end.
  bool AppendNext(std::string& out, const Formats& formats);
  bool SkipNext();
  // Those that are new since the last call.
  std::vector<std::string> TakeNotices();

  // Frees the connection for another statement, by reading the remaining rows into memory. If they
  // pass `max_bytes`, reading fails after those that fit.
  void SetAside(size_t max_bytes);
  size_t bytes_set_aside() const { return bytes_set_aside_; }

 private:
  struct Line {
    Row values;
    TextRow spellings;  // Only if some column needs its own.
  };

  bool ReadBatch();
  bool HasNext();
  bool NeedsSpelling(size_t column) const;
  void AppendCell(std::string& out, const Line& line, size_t column, Format format) const;

  std::optional<Result> result_;
  bool is_in_utc_;
  Fields fields_;
  // Columns that are sent as text without being text.
  std::vector<bool> is_spelled_;
  std::deque<Line> lines_;
  std::vector<std::string> notices_;
  size_t notices_taken_ = 0;
  std::exception_ptr failure_;
  size_t bytes_set_aside_ = 0;
};

}  // namespace upwell::server::postgres
