#pragma once

#include <memory>
#include <vector>

#include "storage/data_file.h"
#include "storage/file_system.h"
#include "storage/file_writer.h"

namespace parquet {
class FileMetaData;
namespace arrow {
class FileReader;
}
}  // namespace parquet

namespace upwell {

// Writes the columns that `file` describes, and records their encodings and sizes in it.
void WriteParquet(const std::vector<ColumnValues>& columns, WritableFile& output, DataFile& file);

// A Parquet file whose footer has been read. Thread-safe.
class ParquetReader {
 public:
  ParquetReader(FileSystem& file_system, const DataFile& file);
  ~ParquetReader();

  ArrayPtr ReadGroup(const DataFile& file, int column, int group) const;
  // Null if the group's pages cannot be read apart, or that would save little.
  ArrayPtr ReadPage(const DataFile& file, int column, int group, int page, uint32_t rows) const;
  // The bytes that ReadGroup reads.
  FileSystem::Range RangeOf(const DataFile& file, int column, int group) const;

 private:
  using Bytes = std::shared_ptr<arrow::Buffer>;

  Bytes Load(const DataFile& file, int64_t offset, int64_t size) const;
  Bytes LoadPage(const DataFile& file, int leaf, int group, int page) const;

  FileSystem& file_system_;
  Bytes footer_;
  std::shared_ptr<parquet::FileMetaData> metadata_;
  std::vector<int> first_leaves_;  // Of each column, and then the number of leaves.
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  // Arrow keeps a dictionary only when it is not also asked for 64-bit offsets.
  std::unique_ptr<parquet::arrow::FileReader> dictionary_reader_;
};

}  // namespace upwell
