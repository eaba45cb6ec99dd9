#include "sql/cursor.h"

#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>

#include "sql/convert/arrow_limits.h"
#include "sql/errors.h"
#include "storage/arrow_status.h"

namespace upwell::sql {
namespace {

constexpr dd::idx_t kBatchRows = 128 << 10;
constexpr dd::idx_t kBatchBytes = 32 << 20;

dd::unique_ptr<dd::DataChunk> Part(const dd::DataChunk& chunk, dd::idx_t begin, dd::idx_t end) {
  auto part = dd::make_uniq<dd::DataChunk>();
  part->InitializeEmpty(chunk.GetTypes());
  part->Slice(chunk, begin, end);
  return part;
}

}  // namespace

Cursor::Cursor(std::shared_ptr<Client> client)
    : client_(std::move(client)), notices_(client_->statement().notices) {}

Cursor::Cursor(std::shared_ptr<Client> client, const Listing& listing) : Cursor(std::move(client)) {
  Types types;
  dd::vector<dd::Identifier> names;
  for (const auto& [name, type] : listing.columns) {
    names.emplace_back(name);
    types.push_back(type);
  }
  Describe(types, names);
  properties_ = client_->context().GetClientProperties();
  for (size_t next = 0; next < listing.rows.size();) {
    chunks_.push_back(dd::make_uniq<dd::DataChunk>());
    chunks_.back()->Initialize(dd::Allocator::DefaultAllocator(), types_,
                               std::min<size_t>(STANDARD_VECTOR_SIZE, listing.rows.size() - next));
    listing.Fill(*chunks_.back(), next);
  }
}

Cursor::Cursor(std::shared_ptr<Client> client, const Types& types,
               const dd::vector<dd::Identifier>& names,
               std::deque<dd::unique_ptr<dd::DataChunk>> chunks)
    : Cursor(std::move(client)) {
  Describe(types, names);
  properties_ = client_->context().GetClientProperties();
  chunks_ = std::move(chunks);
}

Cursor::Cursor(std::shared_ptr<Client> client, dd::QueryResult& completed)
    : Cursor(std::move(client)) {
  dd::StatementReturnType returns = completed.GetStatementProperties().return_type;
  if (returns == dd::StatementReturnType::NOTHING) return;
  Describe(completed.GetTypes(), completed.GetNames());
  properties_ = completed.client_properties;
  while (dd::unique_ptr<dd::DataChunk> chunk = completed.Fetch())
    chunks_.push_back(std::move(chunk));
  if (returns == dd::StatementReturnType::CHANGED_ROWS) {
    rows_changed_ = chunks_.empty() ? 0 : chunks_.front()->GetValue(0, 0).GetValue<int64_t>();
  }
}

Cursor::Cursor(std::shared_ptr<Client> client, dd::unique_ptr<dd::QueryResult> submitted,
               std::shared_ptr<void> keep_alive, std::function<void()> before_fetch)
    : Cursor(std::move(client)) {
  Describe(submitted->GetTypes(), submitted->GetNames());
  properties_ = submitted->client_properties;
  keep_alive_ = std::move(keep_alive);
  stream_ = std::make_unique<dd::QueryResultStream<>>(std::move(submitted));
  // The second fetch ends most queries, which frees their snapshot and reports their errors now.
  FetchMore();
  if (stream_ && chunks_.back()->size() < STANDARD_VECTOR_SIZE) FetchMore();
  if (failure_) std::rethrow_exception(failure_);
  before_fetch_ = std::move(before_fetch);
}

void Cursor::Describe(const Types& types, const dd::vector<dd::Identifier>& names) {
  types_ = types;
  for (size_t i = 0; i < types.size(); ++i)
    columns_.push_back({Text(names[i]), types[i].ToString()});
}

void Cursor::SetRowsChanged(int64_t count) { rows_changed_ = count; }

void Cursor::FetchMore() {
  if (before_fetch_) before_fetch_();
  try {
    if (auto chunk = FromDuckDb([&] { return client_->Fetch(*stream_); })) {
      chunks_.push_back(std::move(chunk));
      return;
    }
  } catch (const Error&) {
    failure_ = std::current_exception();
  }
  EndQuery();
}

void Cursor::EndQuery() {
  stream_.reset();
  keep_alive_.reset();
  before_fetch_ = {};
}

void Cursor::Drain(uint64_t max_bytes) {
  std::scoped_lock lock(mutex_);
  for (uint64_t bytes = 0; stream_ && bytes <= max_bytes;) {
    FetchMore();
    if (stream_) bytes += chunks_.back()->GetDataSize();
  }
  if (!stream_) return;
  EndQuery();
  failure_ = std::make_exception_ptr(
      InvalidStatementError("The connection was closed before this large result was read."));
}

void Cursor::Skip() {
  std::scoped_lock lock(mutex_);
  while (Next()) {
  }
}

void Cursor::Abandon() {
  std::scoped_lock lock(mutex_);
  EndQuery();
  chunks_.clear();
}

dd::unique_ptr<dd::DataChunk> Cursor::Next() {
  if (chunks_.empty() && stream_) FetchMore();
  if (chunks_.empty()) {
    if (failure_) std::rethrow_exception(failure_);
    return nullptr;
  }
  dd::unique_ptr<dd::DataChunk> chunk = std::move(chunks_.front());
  chunks_.pop_front();
  return chunk->size() > 0 ? std::move(chunk) : Next();
}

std::vector<Row> Cursor::NextRows(size_t limit) {
  std::scoped_lock lock(mutex_);
  dd::unique_ptr<dd::DataChunk> chunk = limit > 0 ? Next() : nullptr;
  if (!chunk) return {};
  if (limit >= chunk->size()) return ToRows(client_->context(), *chunk);
  chunk->Flatten();
  chunks_.push_front(Part(*chunk, limit, chunk->size()));
  return ToRows(client_->context(), *Part(*chunk, 0, limit));
}

std::vector<TextRow> Cursor::PeekTextRows(size_t count) {
  std::scoped_lock lock(mutex_);
  std::vector<TextRow> rows;
  for (size_t index = 0; rows.size() < count; ++index) {
    if (index == chunks_.size() && stream_) FetchMore();
    if (index == chunks_.size()) {
      if (failure_) std::rethrow_exception(failure_);
      break;
    }
    dd::DataChunk& chunk = *chunks_[index];
    auto wanted = Part(chunk, 0, std::min<size_t>(chunk.size(), count - rows.size()));
    std::ranges::move(ToTextRows(client_->context(), *wanted), std::back_inserter(rows));
  }
  return rows;
}

std::vector<TextRow> Cursor::NextTextRows() {
  std::scoped_lock lock(mutex_);
  dd::unique_ptr<dd::DataChunk> chunk = Next();
  return chunk ? ToTextRows(client_->context(), *chunk) : std::vector<TextRow>();
}

dd::ClientProperties Cursor::ArrowProperties() const {
  dd::ClientProperties properties = properties_;
  properties.client_context = &client_->context();
  return properties;
}

std::shared_ptr<arrow::Schema> Cursor::ArrowSchema() {
  std::scoped_lock lock(mutex_);
  if (arrow_schema_) return arrow_schema_;
  dd::vector<std::string> names;
  for (const Column& column : columns_) names.push_back(column.name);
  dd::ClientProperties properties = ArrowProperties();
  ::ArrowSchema exported{};
  dd::ArrowConverter::ToArrowSchema(&exported, types_, names, properties);
  return arrow_schema_ = Unwrap(arrow::ImportSchema(&exported));
}

std::shared_ptr<arrow::RecordBatch> Cursor::NextBatch() {
  std::scoped_lock lock(mutex_);
  dd::unique_ptr<dd::DataChunk> chunk = Next();
  if (!chunk) return nullptr;
  bool is_last = !stream_ && chunks_.empty();
  dd::ArrowAppender appender(
      types_, is_last ? chunk->size() : kBatchRows / 8, ArrowProperties(),
      dd::ArrowTypeExtensionData::GetExtensionTypes(client_->context(), types_));
  while (chunk) {
    FromDuckDb([&] { RequireArrowCanHold(*chunk); });
    appender.Append(*chunk, 0, chunk->size(), chunk->size());
    bool has_room = appender.RowCount() < kBatchRows && appender.ByteSize() < kBatchBytes;
    chunk = has_room ? Next() : nullptr;
  }
  ::ArrowArray exported = appender.Finalize();
  return Unwrap(arrow::ImportRecordBatch(&exported, ArrowSchema()));
}

}  // namespace upwell::sql
