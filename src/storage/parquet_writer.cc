#include <arrow/array.h>
#include <arrow/chunked_array.h>
#include <arrow/io/interfaces.h>
#include <parquet/arrow/schema.h>
#include <parquet/arrow/writer.h>

#include <unordered_set>

#include "storage/arrow_status.h"
#include "storage/buffer_pool.h"
#include "storage/checksum.h"
#include "storage/parquet.h"

namespace upwell {
namespace {

// Gathers Parquet's many small writes into large ones, and checksums them.
class Output : public arrow::io::OutputStream {
 public:
  explicit Output(WritableFile& file) : file_(file) {}

  using arrow::io::OutputStream::Write;
  arrow::Status Write(const void* data, int64_t size) override {
    constexpr size_t kBufferBytes = 128 << 10;
    std::span bytes(static_cast<const uint8_t*>(data), size);
    position_ += size;
    checksum_.Add(bytes);
    if (bytes.size() + buffer_.size() < kBufferBytes) {
      buffer_.insert(buffer_.end(), bytes.begin(), bytes.end());
      return arrow::Status::OK();
    }
    try {
      Drain();
      file_.Write(bytes);
    } catch (const Error& error) {
      return arrow::Status::IOError(error.what());
    }
    return arrow::Status::OK();
  }
  arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

  // The bytes written since the last call.
  Extent EndExtent() {
    uint64_t start = std::exchange(extent_start_, position_);
    return {start, position_ - start, checksum_.Take()};
  }
  void Drain() {
    file_.Write(buffer_);
    buffer_.clear();
  }

 private:
  WritableFile& file_;
  std::vector<uint8_t> buffer_;
  int64_t position_ = 0;
  uint64_t extent_start_ = 0;
  Checksum checksum_;
};

// Judged on a sample from across the column, since building a dictionary in vain is slow.
bool HasFewValues(const arrow::ChunkedArray& column) {
  constexpr int64_t kSampleSize = 1024;
  int width = ByteWidth(*column.type());
  bool is_text = arrow::is_large_binary_like(column.type()->id());
  if (!is_text && !arrow::is_floating(column.type()->id())) return false;
  int64_t step = std::max<int64_t>(1, column.length() / kSampleSize);
  std::unordered_set<std::string_view> distinct;
  size_t sampled = 0;
  int64_t index = 0;
  for (const ArrayPtr& chunk : column.chunks()) {
    for (; index < chunk->length(); index += step) {
      ++sampled;
      if (chunk->IsNull(index)) continue;
      distinct.insert(is_text ? static_cast<const arrow::LargeBinaryArray&>(*chunk).GetView(index)
                              : std::string_view(chunk->data()->GetValues<char>(
                                                     1, (chunk->offset() + index) * width),
                                                 width));
    }
    index -= chunk->length();
  }
  return distinct.size() * 8 <= sampled * 7;
}

void ChooseEncoding(const parquet::ColumnDescriptor& leaf, bool has_few_values,
                    parquet::WriterProperties::Builder& properties) {
  std::string path = leaf.path()->ToDotString();
  if (leaf.physical_type() == parquet::Type::BYTE_ARRAY) {
    properties.compression(path, arrow::Compression::LZ4);
  }
  if (has_few_values) {
    properties.enable_dictionary(path);
  } else if (leaf.physical_type() == parquet::Type::BYTE_ARRAY) {
    properties.encoding(path, parquet::Encoding::DELTA_LENGTH_BYTE_ARRAY);
  } else if (leaf.physical_type() == parquet::Type::INT32 ||
             leaf.physical_type() == parquet::Type::INT64) {
    properties.encoding(path, parquet::Encoding::DELTA_BINARY_PACKED);
  }
}

}  // namespace

void WriteParquet(const std::vector<ColumnValues>& columns, WritableFile& output, DataFile& file) {
  std::vector<std::shared_ptr<arrow::ChunkedArray>> values;
  arrow::FieldVector fields;
  std::unordered_map<std::string, bool> has_few_values;
  for (size_t i = 0; i < columns.size(); ++i) {
    values.push_back(std::make_shared<arrow::ChunkedArray>(columns[i].chunks));
    // A column declared without NULLs has no definition levels to encode or decode.
    fields.push_back(arrow::field(columns[i].name, values[i]->type(), values[i]->null_count() > 0));
    bool few = has_few_values[columns[i].name] = HasFewValues(*values[i]);
    file.columns[i].is_dictionary = few && arrow::is_large_binary_like(values[i]->type()->id());
  }
  arrow::Schema schema(fields);

  parquet::WriterProperties::Builder properties;
  properties.disable_dictionary()
      ->disable_statistics()
      ->disable_write_page_index()
      ->set_size_statistics_level(parquet::SizeStatisticsLevel::None)
      ->memory_pool(BufferPool())
      ->write_batch_size(std::clamp<int64_t>(file.group_rows / 16, 1, 4096))
      ->max_rows_per_page(file.group_rows)
      ->created_by("upwell");
  std::shared_ptr<parquet::SchemaDescriptor> leaves;
  Check(parquet::arrow::ToParquetSchema(&schema, *properties.build(), &leaves));
  for (int leaf = 0; leaf < leaves->num_columns(); ++leaf) {
    ChooseEncoding(*leaves->Column(leaf), has_few_values[leaves->GetColumnRoot(leaf)->name()],
                   properties);
  }

  auto stream = std::make_shared<Output>(output);
  auto writer =
      Unwrap(parquet::arrow::FileWriter::Open(schema, BufferPool(), stream, properties.build()));
  for (uint32_t group = 0; group < file.GroupCount(); ++group) {
    Check(writer->NewRowGroup());
    for (size_t i = 0; i < values.size(); ++i) {
      int64_t begin = file.GroupBegin(group);
      Check(writer->WriteColumnChunk(values[i], begin, file.GroupEnd(group) - begin));
      file.columns[i].extents.push_back(stream->EndExtent());
    }
  }
  Check(writer->Close());
  stream->Drain();
  file.footer = stream->EndExtent();
  file.stored_bytes = file.footer.offset + file.footer.bytes;
}

}  // namespace upwell
