#include <arrow/array.h>
#include <arrow/chunked_array.h>
#include <arrow/io/memory.h>
#include <parquet/arrow/reader.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>
#include <parquet/page_index.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <utility>

#include "storage/arrow_status.h"
#include "storage/buffer_pool.h"
#include "storage/checksum.h"
#include "storage/parquet.h"

namespace upwell {
namespace {

using Bytes = std::shared_ptr<arrow::Buffer>;

// Pages of one group that have been read and checked, for each leaf of a column.
struct Pages {
  int group = 0;
  std::map<int, Bytes> by_leaf;
};

// Arrow's reader is shared by threads, and has no argument through which to pass these.
thread_local const Pages* pages_to_decode = nullptr;  // NOLINT(*-non-const-global-variables)

// Hands Arrow those pages, whichever group it asks for.
class Group : public parquet::RowGroupReader::Contents {
 public:
  explicit Group(const parquet::FileMetaData& file)
      : group_(file.RowGroup(pages_to_decode->group)) {}

  std::unique_ptr<parquet::PageReader> GetColumnPageReader(int leaf) override {
    std::unique_ptr<parquet::ColumnChunkMetaData> chunk = group_->ColumnChunk(leaf);
    return parquet::PageReader::Open(
        std::make_shared<arrow::io::BufferReader>(pages_to_decode->by_leaf.at(leaf)),
        chunk->num_values(), chunk->compression(), *properties(), *group_->schema()->Column(leaf));
  }
  const parquet::RowGroupMetaData* metadata() const override { return group_.get(); }
  const parquet::ReaderProperties* properties() const override {
    static const parquet::ReaderProperties kProperties(BufferPool());
    return &kProperties;
  }

 private:
  std::unique_ptr<parquet::RowGroupMetaData> group_;
};

class File : public parquet::ParquetFileReader::Contents {
 public:
  explicit File(std::shared_ptr<parquet::FileMetaData> metadata) : metadata_(std::move(metadata)) {}

  std::shared_ptr<parquet::RowGroupReader> GetRowGroup(int /*group*/) override {
    return std::make_shared<parquet::RowGroupReader>(std::make_unique<Group>(*metadata_));
  }
  std::shared_ptr<parquet::FileMetaData> metadata() const override { return metadata_; }
  void Close() override {}
  std::shared_ptr<parquet::PageIndexReader> GetPageIndexReader() override { return nullptr; }
  parquet::BloomFilterReader& GetBloomFilterReader() override {
    throw parquet::ParquetException("There are no Bloom filters");
  }

 private:
  std::shared_ptr<parquet::FileMetaData> metadata_;
};

Bytes ReadBytes(FileSystem& file_system, const DataFile& file, uint64_t offset, uint64_t size) {
  Bytes bytes = Allocate(static_cast<int64_t>(size));
  file_system.Read(file.path, offset, bytes->mutable_span_as<uint8_t>());
  return bytes;
}

void Verify(std::span<const uint8_t> bytes, uint64_t checksum) {
  if (Checksum(bytes) != checksum) throw StorageError("its bytes do not match their checksum");
}

// A file ends with its metadata, the metadata's length and four magic bytes.
std::shared_ptr<parquet::FileMetaData> ParseMetadata(const arrow::Buffer& footer) {
  const uint8_t* end = footer.data() + footer.size() - 8;
  uint32_t length = 0;
  std::memcpy(&length, end, sizeof length);
  return parquet::FileMetaData::Make(end - length, int64_t{length});
}

int64_t StartOf(const parquet::ColumnChunkMetaData& chunk) {
  return chunk.has_dictionary_page() ? chunk.dictionary_page_offset() : chunk.data_page_offset();
}

// Widens [begin, end) to whole checksummed blocks.
std::pair<uint64_t, uint64_t> BlocksOf(const DataFile& file, uint64_t begin, uint64_t end) {
  return {begin / kBlockBytes * kBlockBytes,
          std::min(file.footer.offset, (end + kBlockBytes - 1) / kBlockBytes * kBlockBytes)};
}

// Dictionaries are decoded with 32-bit offsets, and all our other text has 64-bit ones.
ArrayPtr WithLargeDictionary(const ArrayPtr& array) {
  const auto* coded = dynamic_cast<const arrow::DictionaryArray*>(array.get());
  if (coded == nullptr || arrow::is_large_binary_like(coded->dictionary()->type_id())) return array;
  ArrayPtr entries = WithLargeOffsets(coded->dictionary());
  return std::make_shared<arrow::DictionaryArray>(
      arrow::dictionary(arrow::int32(), entries->type()), coded->indices(), entries);
}

ArrayPtr Decode(parquet::arrow::FileReader& reader, int column, const Pages& pages, int64_t rows) {
  pages_to_decode = &pages;
  std::unique_ptr<parquet::arrow::ColumnReader> decoder;
  Check(reader.GetColumn(column, &decoder));
  std::shared_ptr<arrow::ChunkedArray> values;
  Check(decoder->NextBatch(rows, &values));
  pages_to_decode = nullptr;
  if (values->length() != rows) throw StorageError("it has the wrong number of rows");
  std::vector<ArrayPtr> chunks = values->chunks();
  for (ArrayPtr& chunk : chunks) chunk = WithLargeDictionary(chunk);
  return chunks.size() == 1 ? chunks[0] : Combine(chunks);
}

}  // namespace

ParquetReader::ParquetReader(FileSystem& file_system, const DataFile& file)
    : file_system_(file_system),
      footer_(ReadBytes(file_system, file, file.footer.offset, file.footer.bytes)) {
  Verify(footer_->span_as<uint8_t>(), file.footer.checksum);
  metadata_ = ParseMetadata(*footer_);
  const parquet::SchemaDescriptor& schema = *metadata_->schema();
  for (int leaf = 0; leaf < schema.num_columns(); ++leaf) {
    if (leaf == 0 || schema.GetColumnRoot(leaf) != schema.GetColumnRoot(leaf - 1))
      first_leaves_.push_back(leaf);
  }
  first_leaves_.push_back(schema.num_columns());

  auto open = [&](bool as_dictionaries) {
    parquet::ArrowReaderProperties properties(/*use_threads=*/false);
    properties.set_pre_buffer(false);
    properties.set_list_type(arrow::Type::LARGE_LIST);
    if (!as_dictionaries) properties.set_binary_type(arrow::Type::LARGE_BINARY);
    for (int leaf = 0; as_dictionaries && leaf < schema.num_columns(); ++leaf)
      properties.set_read_dictionary(leaf, true);
    auto reader = std::make_unique<parquet::ParquetFileReader>();
    reader->Open(std::make_unique<File>(metadata_));
    return Unwrap(parquet::arrow::FileReader::Make(BufferPool(), std::move(reader), properties));
  };
  reader_ = open(false);
  if (std::ranges::any_of(file.columns, &StoredColumn::is_dictionary))
    dictionary_reader_ = open(true);
}

ParquetReader::~ParquetReader() = default;

ArrayPtr ParquetReader::ReadGroup(const DataFile& file, int column, int group) const {
  Pages pages{group};
  for (int leaf = first_leaves_[column]; leaf < first_leaves_[column + 1]; ++leaf) {
    auto chunk = metadata_->RowGroup(group)->ColumnChunk(leaf);
    pages.by_leaf[leaf] = Load(file, StartOf(*chunk), chunk->total_compressed_size());
  }
  return Decode(file.columns[column].is_dictionary ? *dictionary_reader_ : *reader_, column, pages,
                file.GroupEnd(group) - file.GroupBegin(group));
}

ArrayPtr ParquetReader::ReadPage(const DataFile& file, int column, int group, int page,
                                 uint32_t rows) const {
  Pages pages{group};
  for (int leaf = first_leaves_[column]; leaf < first_leaves_[column + 1]; ++leaf) {
    pages.by_leaf[leaf] = LoadPage(file, leaf, group, page);
    if (!pages.by_leaf[leaf]) return nullptr;
  }
  uint32_t first = file.GroupBegin(group) + page * file.PageRows();
  return Decode(*reader_, column, pages, std::min({rows, file.PageRows(), file.rows - first}));
}

FileSystem::Range ParquetReader::RangeOf(const DataFile& file, int column, int group) const {
  auto first = metadata_->RowGroup(group)->ColumnChunk(first_leaves_[column]);
  auto last = metadata_->RowGroup(group)->ColumnChunk(first_leaves_[column + 1] - 1);
  auto [begin, end] =
      BlocksOf(file, StartOf(*first), StartOf(*last) + last->total_compressed_size());
  return {begin, end - begin};
}

Bytes ParquetReader::Load(const DataFile& file, int64_t offset, int64_t size) const {
  auto [begin, end] = BlocksOf(file, offset, offset + size);
  Bytes blocks = ReadBytes(file_system_, file, begin, end - begin);
  for (uint64_t block = begin; block < end; block += kBlockBytes) {
    Verify({blocks->data() + (block - begin), std::min(kBlockBytes, end - block)},
           footer_->data_as<uint64_t>()[block / kBlockBytes]);
  }
  return arrow::SliceBuffer(blocks, offset - static_cast<int64_t>(begin), size);
}

Bytes ParquetReader::LoadPage(const DataFile& file, int leaf, int group, int page) const {
  auto chunk = metadata_->RowGroup(group)->ColumnChunk(leaf);
  std::optional<parquet::IndexLocation> place = chunk->GetOffsetIndexLocation();
  if (!place) return nullptr;
  auto index = parquet::OffsetIndex::Make(footer_->data() + (place->offset - file.footer.offset),
                                          place->length, parquet::default_reader_properties());
  const std::vector<parquet::PageLocation>& pages = index->page_locations();
  // A page is cut short where its values are large, or where a dictionary has filled up.
  int64_t first_row = 0;
  for (const parquet::PageLocation& each : pages) {
    if (each.first_row_index != std::exchange(first_row, first_row + file.PageRows()))
      return nullptr;
  }
  int64_t dictionary_bytes = pages.at(0).offset - StartOf(*chunk);
  if (first_row < file.GroupEnd(group) - file.GroupBegin(group) ||
      dictionary_bytes * 4 > chunk->total_compressed_size())
    return nullptr;
  Bytes bytes = Load(file, pages.at(page).offset, pages[page].compressed_page_size);
  if (dictionary_bytes == 0) return bytes;
  return Unwrap(arrow::ConcatenateBuffers({Load(file, StartOf(*chunk), dictionary_bytes), bytes},
                                          BufferPool()));
}

}  // namespace upwell
