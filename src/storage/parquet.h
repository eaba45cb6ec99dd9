#pragma once

#include <memory>
#include <vector>

#include "storage/data_file.h"
#include "storage/file_system.h"
#include "storage/file_writer.h"

namespace parquet::arrow {
class FileReader;
}

namespace upwell {

// Writes the columns that `file` describes, and records their encodings and sizes in it.
void WriteParquet(const std::vector<ColumnValues>& columns, WritableFile& output, DataFile& file);

// A Parquet file whose footer has been read. Thread-safe.
class ParquetReader {
 public:
  ParquetReader(FileSystem& file_system, const DataFile& file);
  ~ParquetReader();

  ArrayPtr Read(const StoredColumn& column, int index, int group) const;

 private:
  class Input;
  std::shared_ptr<Input> input_;
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  // Arrow keeps a dictionary only when it is not also asked for 64-bit offsets.
  std::unique_ptr<parquet::arrow::FileReader> dictionary_reader_;
};

}  // namespace upwell
