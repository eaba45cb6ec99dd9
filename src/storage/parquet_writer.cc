#include <arrow/array.h>
#include <arrow/chunked_array.h>
#include <arrow/io/interfaces.h>
#include <arrow/util/compression.h>
#include <parquet/arrow/schema.h>
#include <parquet/arrow/writer.h>

#include <algorithm>
#include <unordered_map>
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
    constexpr size_t kBufferBytes = 32 * kBlockBytes;
    const auto* bytes = static_cast<const uint8_t*>(data);
    buffer_.insert(buffer_.end(), bytes, bytes + size);
    try {
      if (!is_in_footer_ && buffer_.size() >= kBufferBytes)
        Drain(buffer_.size() / kBlockBytes * kBlockBytes);
    } catch (const Error& error) {
      return arrow::Status::IOError(error.what());
    }
    return arrow::Status::OK();
  }
  arrow::Result<int64_t> Tell() const override {
    return static_cast<int64_t>(drained_ + buffer_.size());
  }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

  void BeginFooter() {
    Drain(buffer_.size());
    is_in_footer_ = true;
    Check(Write(checksums_.data(), std::ssize(checksums_) * 8));
  }
  Extent EndFooter() {
    file_.Write(buffer_);
    return {drained_, buffer_.size(), Checksum(buffer_)};
  }

 private:
  void Drain(size_t size) {
    for (size_t block = 0; block < size; block += kBlockBytes) {
      checksums_.push_back(Checksum({&buffer_[block], std::min(kBlockBytes, size - block)}));
    }
    file_.Write({buffer_.data(), size});
    buffer_.erase(buffer_.begin(), buffer_.begin() + static_cast<ptrdiff_t>(size));
    drained_ += size;
  }

  WritableFile& file_;
  std::vector<uint8_t> buffer_;
  uint64_t drained_ = 0;
  std::vector<uint64_t> checksums_;
  bool is_in_footer_ = false;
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

// Judged on samples from across the column. Hashes and media would only cost time.
bool IsCompressible(const arrow::ChunkedArray& column) {
  constexpr int64_t kSamples = 4;
  constexpr int64_t kSampleBytes = 16 << 10;
  if (!arrow::is_large_binary_like(column.type()->id())) return true;
  std::vector<uint8_t> sample;
  for (int64_t i = 0; i < kSamples; ++i) {
    auto rest = column.Slice(column.length() * i / kSamples);
    const auto& text = static_cast<const arrow::LargeBinaryArray&>(*rest->chunk(0));
    const auto* first = text.data()->GetValues<uint8_t>(2, text.value_offset(0));
    sample.insert(sample.end(), first, first + std::min(kSampleBytes, text.total_values_length()));
  }
  // The lengths of short values are much of their size, and compress well.
  if (ByteSize(column.chunks()) < column.length() * 24 || std::ssize(sample) < kSampleBytes)
    return true;
  auto codec = Unwrap(arrow::util::Codec::Create(arrow::Compression::LZ4));
  std::vector<uint8_t> out(codec->MaxCompressedLen(std::ssize(sample), sample.data()));
  return Unwrap(codec->Compress(std::ssize(sample), sample.data(), std::ssize(out), out.data())) *
             10 <
         std::ssize(sample) * 9;
}

struct Traits {
  bool has_few_values = false;
  bool is_compressible = false;
};

void ChooseEncoding(const parquet::ColumnDescriptor& leaf, Traits traits,
                    parquet::WriterProperties::Builder& properties) {
  std::string path = leaf.path()->ToDotString();
  if (leaf.physical_type() == parquet::Type::BYTE_ARRAY && traits.is_compressible) {
    properties.compression(path, arrow::Compression::LZ4);
  }
  if (traits.has_few_values) {
    properties.enable_dictionary(path);
  } else if (leaf.physical_type() == parquet::Type::INT32 ||
             leaf.physical_type() == parquet::Type::INT64) {
    properties.encoding(path, parquet::Encoding::DELTA_BINARY_PACKED);
  } else {
    properties.encoding(path, parquet::Encoding::PLAIN);
  }
}

}  // namespace

void WriteParquet(const std::vector<ColumnValues>& columns, WritableFile& output, DataFile& file) {
  std::vector<std::shared_ptr<arrow::ChunkedArray>> values;
  arrow::FieldVector fields;
  std::unordered_map<std::string, Traits> traits;
  for (size_t i = 0; i < columns.size(); ++i) {
    values.push_back(std::make_shared<arrow::ChunkedArray>(columns[i].chunks));
    // A column declared without NULLs has no definition levels to encode or decode.
    fields.push_back(arrow::field(columns[i].name, values[i]->type(), values[i]->null_count() > 0));
    bool few = HasFewValues(*values[i]);
    traits[columns[i].name] = {few, IsCompressible(*values[i])};
    file.columns[i].is_dictionary = few && arrow::is_large_binary_like(values[i]->type()->id());
  }
  arrow::Schema schema(fields);

  parquet::WriterProperties::Builder properties;
  properties.disable_dictionary()
      ->disable_statistics()
      ->enable_write_page_index()
      ->set_size_statistics_level(parquet::SizeStatisticsLevel::None)
      ->memory_pool(BufferPool())
      ->write_batch_size(file.PageRows())
      ->max_rows_per_page(file.PageRows())
      ->data_pagesize(4 << 20)
      ->created_by("upwell");
  std::shared_ptr<parquet::SchemaDescriptor> leaves;
  Check(parquet::arrow::ToParquetSchema(&schema, *properties.build(), &leaves));
  for (int leaf = 0; leaf < leaves->num_columns(); ++leaf) {
    ChooseEncoding(*leaves->Column(leaf), traits[leaves->GetColumnRoot(leaf)->name()], properties);
  }

  auto stream = std::make_shared<Output>(output);
  auto writer =
      Unwrap(parquet::arrow::FileWriter::Open(schema, BufferPool(), stream, properties.build()));
  for (uint32_t group = 0; group < file.GroupCount(); ++group) {
    Check(writer->NewRowGroup());
    int64_t begin = file.GroupBegin(group);
    for (const auto& column : values)
      Check(writer->WriteColumnChunk(column, begin, file.GroupEnd(group) - begin));
  }
  stream->BeginFooter();
  Check(writer->Close());
  file.footer = stream->EndFooter();
  file.stored_bytes = file.footer.offset + file.footer.bytes;
}

}  // namespace upwell
