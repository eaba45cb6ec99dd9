#include <arrow/array.h>
#include <arrow/chunked_array.h>
#include <arrow/io/interfaces.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/file_reader.h>

#include <cstring>
#include <map>
#include <mutex>

#include "storage/arrow_status.h"
#include "storage/buffer_pool.h"
#include "storage/checksum.h"
#include "storage/parquet.h"

namespace upwell {

// Serves Parquet from extents that have been read and checked, for as long as their reader holds
// them.
class ParquetReader::Input : public arrow::io::RandomAccessFile {
 public:
  Input(FileSystem& file_system, const DataFile& file)
      : file_system_(file_system),
        path_(file.path),
        size_(static_cast<int64_t>(file.stored_bytes)) {}

  std::shared_ptr<arrow::Buffer> Load(const Extent& extent) {
    std::shared_ptr<arrow::Buffer> buffer = Allocate(static_cast<int64_t>(extent.bytes));
    std::span bytes(buffer->mutable_data(), extent.bytes);
    file_system_.Read(path_, extent.offset, bytes);
    Checksum checksum;
    checksum.Add(bytes);
    if (checksum.Take() != extent.checksum)
      throw StorageError("its bytes do not match their checksum");
    std::scoped_lock lock(mutex_);
    std::erase_if(loaded_, [](const auto& entry) { return entry.second.expired(); });
    loaded_.emplace(extent.offset, buffer);
    return buffer;
  }

  using arrow::io::RandomAccessFile::ReadAt;
  arrow::Result<std::shared_ptr<arrow::Buffer>> ReadAt(int64_t position, int64_t size,
                                                       bool /*allow_short_read*/) override {
    std::scoped_lock lock(mutex_);
    for (const auto& [offset, weak] : loaded_) {
      std::shared_ptr<arrow::Buffer> buffer = weak.lock();
      if (buffer && position >= offset && position + size <= offset + buffer->size()) {
        return arrow::SliceBuffer(buffer, position - offset, size);
      }
    }
    return arrow::Status::IOError("a column lies outside its extent");
  }
  arrow::Result<std::shared_ptr<arrow::Buffer>> ReadAt(int64_t position, int64_t size) override {
    return ReadAt(position, size, false);
  }
  arrow::Result<int64_t> GetSize() override { return size_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

  arrow::Status Seek(int64_t /*position*/) override { return NoPosition(); }
  arrow::Result<int64_t> Tell() const override { return NoPosition(); }
  arrow::Result<int64_t> Read(int64_t /*size*/, void* /*out*/) override { return NoPosition(); }
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t /*size*/) override {
    return NoPosition();
  }

 private:
  static arrow::Status NoPosition() { return arrow::Status::NotImplemented("sequential reads"); }

  FileSystem& file_system_;
  std::string path_;
  int64_t size_;
  std::mutex mutex_;
  std::multimap<int64_t, std::weak_ptr<arrow::Buffer>> loaded_;
};

namespace {

// A file ends with its metadata, the metadata's length and four magic bytes.
std::shared_ptr<parquet::FileMetaData> ParseFooter(const std::shared_ptr<arrow::Buffer>& footer) {
  const uint8_t* end = footer->data() + footer->size() - 8;
  uint32_t length = 0;
  std::memcpy(&length, end, sizeof length);
  return parquet::FileMetaData::Make(end - length, int64_t{length});
}

// Dictionaries are decoded with 32-bit offsets, and all our other text has 64-bit ones.
ArrayPtr WithLargeDictionary(const ArrayPtr& array) {
  const auto* coded = dynamic_cast<const arrow::DictionaryArray*>(array.get());
  if (coded == nullptr || arrow::is_large_binary_like(coded->dictionary()->type_id())) return array;
  const auto& entries = static_cast<const arrow::BinaryArray&>(*coded->dictionary());
  std::shared_ptr<arrow::Buffer> offsets = Allocate((entries.length() + 1) * 8);
  std::copy_n(entries.raw_value_offsets(), entries.length() + 1,
              offsets->mutable_data_as<int64_t>());
  TypePtr type =
      entries.type_id() == arrow::Type::STRING ? arrow::large_utf8() : arrow::large_binary();
  return std::make_shared<arrow::DictionaryArray>(
      arrow::dictionary(arrow::int32(), type), coded->indices(),
      arrow::MakeArray(arrow::ArrayData::Make(type, entries.length(),
                                              {nullptr, offsets, entries.value_data()}, 0)));
}

}  // namespace

ParquetReader::ParquetReader(FileSystem& file_system, const DataFile& file)
    : input_(std::make_shared<Input>(file_system, file)) {
  std::shared_ptr<parquet::FileMetaData> metadata = ParseFooter(input_->Load(file.footer));
  auto open = [&](bool as_dictionaries) {
    parquet::ArrowReaderProperties properties(/*use_threads=*/false);
    properties.set_pre_buffer(false);
    properties.set_list_type(arrow::Type::LARGE_LIST);
    if (!as_dictionaries) properties.set_binary_type(arrow::Type::LARGE_BINARY);
    for (int leaf = 0; leaf < metadata->num_columns(); ++leaf)
      properties.set_read_dictionary(leaf, as_dictionaries);
    return Unwrap(parquet::arrow::FileReader::Make(
        BufferPool(),
        parquet::ParquetFileReader::Open(input_, parquet::ReaderProperties(BufferPool()), metadata),
        properties));
  };
  reader_ = open(false);
  if (std::ranges::any_of(file.columns, &StoredColumn::is_dictionary))
    dictionary_reader_ = open(true);
}

ParquetReader::~ParquetReader() = default;

ArrayPtr ParquetReader::Read(const StoredColumn& column, int index, int group) const {
  std::shared_ptr<arrow::Buffer> held = input_->Load(column.extents.at(group));
  std::shared_ptr<arrow::ChunkedArray> values;
  Check((column.is_dictionary ? dictionary_reader_ : reader_)
            ->RowGroup(group)
            ->Column(index)
            ->Read(&values));
  std::vector<ArrayPtr> chunks = values->chunks();
  for (ArrayPtr& chunk : chunks) chunk = WithLargeDictionary(chunk);
  return chunks.size() == 1 ? chunks[0] : Combine(chunks);
}

}  // namespace upwell
