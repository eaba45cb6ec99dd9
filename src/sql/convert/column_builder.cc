#include "sql/convert/column_builder.h"

#include <arrow/array.h>

#include "sql/convert/types.h"
#include "storage/arrow_status.h"

namespace upwell::sql {
namespace {

constexpr int64_t kBatchRows = 64 << 10;
constexpr int64_t kBatchBytes = 8 << 20;

template <size_t Width, typename Source>
void CopyValues(const Source& source, uint8_t* out) {
  source.ForEach([out, values = source.format.data](dd::idx_t index, bool /*is_valid*/) mutable {
    std::memcpy(out, values + index * Width, Width);
    out += Width;
  });
}

}  // namespace

struct ColumnBuilder::Source {
  dd::UnifiedVectorFormat format;
  const dd::sel_t* rows = nullptr;
  dd::idx_t count = 0;

  dd::idx_t Index(dd::idx_t i) const {
    return format.sel->get_index(rows != nullptr ? rows[i] : i);
  }
  bool IsValid(dd::idx_t i) const {
    return format.validity.CannotHaveNull() || format.validity.RowIsValidUnsafe(Index(i));
  }
  // A NULL that lies between the chosen rows also makes this false.
  bool IsAllValid() const {
    if (format.validity.CannotHaveNull()) return true;
    if (rows == nullptr && !format.sel->IsSet()) return format.validity.CheckAllValid(count);
    dd::idx_t last = 0;
    ForEach([&](dd::idx_t index, bool /*is_valid*/) { last = std::max(last, index); });
    return format.validity.CheckAllValid(last + 1);
  }
  // Works from copies, which the compiler need not read again after each byte that is written.
  template <typename Visit>
  void ForEach(Visit visit) const {
    const dd::sel_t* selection = format.sel->data();
    const dd::sel_t* chosen = rows;
    const dd::validity_t* mask = format.validity.GetData();
    for (dd::idx_t i = 0, end = count; i < end; ++i) {
      dd::idx_t index = chosen != nullptr ? chosen[i] : i;
      if (selection != nullptr) index = selection[index];
      visit(index, mask == nullptr || dd::ValidityMask::RowIsValid(mask[index / 64], index % 64));
    }
  }
};

ColumnBuilder::ColumnBuilder(const dd::LogicalType& type)
    : type_(type), storage_(StorageTypeOf(type)) {
  if (IsPackedArray(type)) {
    children_.emplace_back(dd::LogicalType::BLOB);
  } else if (type.InternalType() == dd::PhysicalType::STRUCT) {
    for (const auto& member : dd::StructType::GetChildTypes(type)) {
      children_.emplace_back(member.second);
    }
  } else if (type.IsNested()) {
    children_.emplace_back(ElementType(type));
  }
}

void ColumnBuilder::Append(const dd::Vector& vector, dd::idx_t count, const dd::sel_t* rows) {
  if (count == 0) return;
  if (type_.IsNested()) vector.Flatten();
  Source source{.rows = rows, .count = count};
  vector.ToUnifiedFormat(source.format);
  // A file's reader gives a mask wherever the file allows NULLs, though there may be none.
  if (source.IsAllValid()) source.format.validity.Reset();
  // Batches are mostly alike, so the last one's size saves growing this one step by step.
  if (length_ == 0 && count == STANDARD_VECTOR_SIZE) Check(values_.Reserve(last_value_bytes_));
  AppendValidity(source);
  switch (type_.InternalType()) {
    case dd::PhysicalType::BOOL:
      Check(flags_.Reserve(static_cast<int64_t>(count)));
      for (dd::idx_t i = 0; i < count; ++i) {
        flags_.UnsafeAppend(source.IsValid(i) && source.format.data[source.Index(i)] != 0);
      }
      break;
    case dd::PhysicalType::VARCHAR:
      AppendText(source);
      break;
    case dd::PhysicalType::STRUCT:
      for (size_t i = 0; i < children_.size(); ++i) {
        children_[i].Append(dd::StructVector::GetEntries(vector)[i], count, rows);
      }
      break;
    case dd::PhysicalType::LIST:
    case dd::PhysicalType::ARRAY:
      IsPackedArray(type_) ? AppendPackedArrays(vector, source) : AppendElements(vector, source);
      break;
    default:
      AppendFixed(source, dd::GetTypeIdSize(type_.InternalType()));
  }
  length_ += static_cast<int64_t>(count);
}

void ColumnBuilder::AppendValidity(const Source& source) {
  if (source.format.validity.CannotHaveNull()) return;
  Check(validity_.Append(length_ - validity_.length(), true));
  Check(validity_.Reserve(static_cast<int64_t>(source.count)));
  for (dd::idx_t i = 0; i < source.count; ++i) validity_.UnsafeAppend(source.IsValid(i));
}

void ColumnBuilder::AppendFixed(const Source& source, size_t width) {
  auto size = static_cast<int64_t>(source.count * width);
  Check(values_.Reserve(size));
  uint8_t* out = values_.mutable_data() + values_.length();
  if (source.rows == nullptr && !source.format.sel->IsSet()) {
    std::memcpy(out, source.format.data, size);
  } else {
    switch (width) {
      case 1:
        CopyValues<1>(source, out);
        break;
      case 2:
        CopyValues<2>(source, out);
        break;
      case 4:
        CopyValues<4>(source, out);
        break;
      case 8:
        CopyValues<8>(source, out);
        break;
      default:
        CopyValues<16>(source, out);
    }
  }
  // What lies under a NULL is stray memory, which must not reach the disk.
  for (dd::idx_t i = 0; source.format.validity.CanHaveNull() && i < source.count; ++i) {
    if (!source.IsValid(i)) std::memset(out + i * width, 0, width);
  }
  values_.UnsafeAdvance(size);
}

void ColumnBuilder::StartOffsets() {
  if (offsets_.length() == 0) Check(offsets_.Append(0));
}

void ColumnBuilder::AppendText(const Source& source) {
  const auto* strings = source.format.GetData<dd::string_t>();
  StartOffsets();
  Check(offsets_.Reserve(static_cast<int64_t>(source.count)));
  int64_t end = values_.length();
  int64_t* ends = offsets_.mutable_data() + offsets_.length();
  source.ForEach([&, strings](dd::idx_t index, bool is_valid) {
    if (is_valid) end += static_cast<int64_t>(strings[index].GetSize());
    *ends++ = end;
  });
  offsets_.UnsafeAdvance(static_cast<int64_t>(source.count));
  constexpr size_t kShort = dd::string_t::INLINE_LENGTH;
  Check(values_.Reserve(end - values_.length() + int64_t{kShort}));
  uint8_t* out = values_.mutable_data() + values_.length();
  source.ForEach([out, strings](dd::idx_t index, bool is_valid) mutable {
    if (!is_valid) return;
    dd::string_t text = strings[index];
    // A copy of constant size is two moves, where one of the true size is a call.
    text.IsInlined() ? std::memcpy(out, text.GetData(), kShort)
                     : std::memcpy(out, text.GetData(), text.GetSize());
    out += text.GetSize();
  });
  values_.UnsafeAdvance(end - values_.length());
}

void ColumnBuilder::AppendPackedArrays(const dd::Vector& vector, const Source& source) {
  dd::idx_t size = dd::ArrayType::GetSize(type_);
  size_t width = dd::GetTypeIdSize(ElementType(type_).InternalType());
  auto row_bytes = static_cast<int64_t>(size * width);
  const dd::Vector& elements = dd::ArrayVector::GetChild(vector);
  elements.Flatten();
  const dd::ValidityMask& validity = dd::FlatVector::Validity(elements);

  dd::Vector nulls(dd::LogicalType::BLOB, source.count);
  dd::FlatVector::SetSize(nulls, source.count);
  Check(values_.Reserve(static_cast<int64_t>(source.count) * row_bytes));
  for (dd::idx_t i = 0; i < source.count; ++i) {
    dd::idx_t first = source.Index(i) * size;
    std::string is_null;
    uint8_t* out = values_.mutable_data() + values_.length();
    if (source.IsValid(i)) {
      values_.UnsafeAppend(dd::FlatVector::GetData(elements) + first * width, row_bytes);
      for (dd::idx_t element = 0; validity.CanHaveNull() && element < size; ++element) {
        if (validity.RowIsValidUnsafe(first + element)) continue;
        is_null.resize(size);
        is_null[element] = 1;
        std::memset(out + element * width, 0, width);
      }
    } else {
      values_.UnsafeAppend(row_bytes, 0);
    }
    nulls.SetValue(i, is_null.empty() ? dd::Value(nulls.GetType()) : dd::Value::BLOB_RAW(is_null));
  }
  children_.front().Append(nulls, source.count);
}

void ColumnBuilder::AppendElements(const dd::Vector& vector, const Source& source) {
  bool is_list = type_.InternalType() == dd::PhysicalType::LIST;
  dd::idx_t size = is_list ? 0 : dd::ArrayType::GetSize(type_);
  ColumnBuilder& child = children_.front();
  std::vector<dd::sel_t> elements;
  StartOffsets();
  for (dd::idx_t i = 0; i < source.count; ++i) {
    if (source.IsValid(i)) {
      dd::list_entry_t entry = is_list ? source.format.GetData<dd::list_entry_t>()[source.Index(i)]
                                       : dd::list_entry_t(source.Index(i) * size, size);
      for (dd::idx_t k = 0; k < entry.length; ++k) elements.push_back(entry.offset + k);
    }
    Check(offsets_.Append(child.length_ + std::ssize(elements)));
  }
  child.Append(is_list ? dd::ListVector::GetChild(vector) : dd::ArrayVector::GetChild(vector),
               elements.size(), elements.data());
}

int64_t ColumnBuilder::bytes() const {
  int64_t total = values_.length() + offsets_.length() * 8;
  for (const ColumnBuilder& child : children_) total += child.bytes();
  return total;
}

ArrayPtr ColumnBuilder::Finish() {
  int64_t length = std::exchange(length_, 0);
  last_value_bytes_ = values_.length() + 64;
  int64_t nulls = validity_.false_count();
  arrow::BufferVector buffers = {nullptr};
  if (nulls > 0) {
    Check(validity_.Append(length - validity_.length(), true));
    buffers[0] = Unwrap(validity_.Finish());
  }
  validity_.Reset();

  std::vector<std::shared_ptr<arrow::ArrayData>> children;
  if (IsPackedArray(type_)) {
    children.push_back(arrow::ArrayData::Make(storage_->field(0)->type(), length,
                                              {nullptr, Unwrap(values_.Finish())}, 0));
  } else if (storage_->id() == arrow::Type::BOOL) {
    buffers.push_back(Unwrap(flags_.Finish()));
  } else if (storage_->id() != arrow::Type::STRUCT) {
    if (ByteWidth(*storage_) == 0) {
      StartOffsets();
      buffers.push_back(Unwrap(offsets_.Finish()));
    }
    if (children_.empty()) buffers.push_back(Unwrap(values_.Finish()));
  }
  for (ColumnBuilder& child : children_) children.push_back(child.Finish()->data());
  return arrow::MakeArray(arrow::ArrayData::Make(storage_, length, buffers, children, nulls));
}

BatchBuilder::BatchBuilder(const Types& types, std::vector<dd::idx_t> kept)
    : kept_(std::move(kept)) {
  for (dd::idx_t column : kept_) columns_.emplace_back(types[column]);
}

BatchBuilder::BatchBuilder(const Types& types) : columns_(types.begin(), types.end()) {
  for (dd::idx_t column = 0; column < types.size(); ++column) kept_.push_back(column);
}

void BatchBuilder::Append(const dd::DataChunk& chunk) {
  for (size_t i = 0; i < columns_.size(); ++i)
    columns_[i].Append(chunk.data[kept_[i]], chunk.size());
  rows_ += static_cast<int64_t>(chunk.size());
}

bool BatchBuilder::IsFull() const {
  int64_t bytes = 0;
  for (const ColumnBuilder& column : columns_) bytes += column.bytes();
  return rows_ >= kBatchRows || bytes >= kBatchBytes;
}

Batch BatchBuilder::Finish() {
  rows_ = 0;
  Batch batch;
  batch.reserve(columns_.size());
  for (ColumnBuilder& column : columns_) batch.push_back(column.Finish());
  return batch;
}

}  // namespace upwell::sql
