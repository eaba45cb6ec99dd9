#include "sql/convert/column_view.h"

#include <arrow/array.h>
#include <arrow/util/bitmap_ops.h>

#include "sql/convert/types.h"

namespace upwell::sql {
namespace {

using dd::FlatVector;

struct KeepAlive : dd::AuxiliaryDataHolder {
  explicit KeepAlive(ArrayPtr held) : array(std::move(held)) {}
  ArrayPtr array;
};

void ShowFlat(const ArrayPtr& array, int64_t offset, int64_t count, dd::Vector& vector);

void Borrow(const ArrayPtr& array, int64_t offset, dd::idx_t values, dd::Vector& vector) {
  int64_t width = ByteWidth(*array->type());
  const auto* bytes = array->data()->GetValues<uint8_t>(1, (array->offset() + offset) * width);
  // DuckDB does not write to the vectors that a scan gives it.
  FlatVector::SetData(vector, const_cast<uint8_t*>(bytes), dd::count_t(values));  // NOLINT
  vector.AddAuxiliaryData(dd::make_uniq<KeepAlive>(array));
}

void ShowText(const ArrayPtr& array, int64_t offset, int64_t count, dd::Vector& vector) {
  const auto& text = static_cast<const arrow::LargeBinaryArray&>(*array);
  const int64_t* ends = text.raw_value_offsets() + offset;
  const char* bytes = text.data()->GetValues<char>(2, 0);
  auto* out = FlatVector::GetDataMutable<dd::string_t>(vector);
  for (int64_t i = 0; i < count; ++i) {
    out[i] = dd::string_t(bytes + ends[i], static_cast<uint32_t>(ends[i + 1] - ends[i]));
  }
  vector.AddAuxiliaryData(dd::make_uniq<KeepAlive>(array));
}

void ShowList(const arrow::LargeListArray& list, int64_t offset, int64_t count,
              dd::Vector& vector) {
  const int64_t* ends = list.raw_value_offsets() + offset;
  auto* entries = FlatVector::GetDataMutable<dd::list_entry_t>(vector);
  for (int64_t i = 0; i < count; ++i) {
    entries[i] = dd::list_entry_t(ends[i] - ends[0], ends[i + 1] - ends[i]);
  }
  int64_t total = ends[count] - ends[0];
  dd::ListVector::Reserve(vector, total);
  if (total > 0) ShowFlat(list.values(), ends[0], total, dd::ListVector::GetChildMutable(vector));
  dd::ListVector::SetListSize(vector, total);
}

void ShowPackedArray(const arrow::StructArray& packed, int64_t offset, int64_t count,
                     dd::Vector& vector) {
  dd::idx_t size = dd::ArrayType::GetSize(vector.GetType());
  dd::Vector& elements = dd::ArrayVector::GetChildMutable(vector);
  Borrow(packed.field(0), offset, count * size, elements);
  dd::ValidityMask& validity = FlatVector::ValidityMutable(elements);
  validity.Reset(count * size);
  const auto& nulls = static_cast<const arrow::LargeBinaryArray&>(*packed.field(1));
  for (int64_t row = 0; nulls.null_count() < nulls.length() && row < count; ++row) {
    std::string_view is_null = nulls.GetView(offset + row);
    for (size_t i = 0; i < is_null.size(); ++i) {
      if (is_null[i] != 0) validity.SetInvalid(row * size + i);
    }
  }
}

// A NULL array has no elements in Arrow, and its full number in DuckDB.
void ShowArray(const arrow::LargeListArray& list, int64_t offset, int64_t count,
               dd::Vector& vector) {
  auto size = static_cast<int64_t>(dd::ArrayType::GetSize(vector.GetType()));
  const int64_t* ends = list.raw_value_offsets() + offset;
  dd::Vector& elements = dd::ArrayVector::GetChildMutable(vector);
  if (ends[count] - ends[0] == count * size) {
    return ShowFlat(list.values(), ends[0], count * size, elements);
  }
  Patch present{list.values()->Slice(ends[0], ends[count] - ends[0]), {}};
  for (int64_t row = 0; row < count; ++row) {
    for (int64_t i = 0; i < ends[row + 1] - ends[row]; ++i)
      present.targets.push_back(row * size + i);
  }
  ShowFlat(ApplyPatches(Nulls(list.value_type(), count * size), {present}), 0, count * size,
           elements);
}

void ShowNulls(const arrow::Array& array, int64_t offset, int64_t count, dd::Vector& vector) {
  if (array.null_count() == 0) return;
  if (vector.GetType().IsNested()) {
    // This marks the parts of each value too, as DuckDB expects.
    for (int64_t i = 0; i < count; ++i) {
      if (array.IsNull(offset + i)) FlatVector::SetNull(vector, i, true);
    }
    return;
  }
  dd::ValidityMask& validity = FlatVector::ValidityMutable(vector);
  validity.Initialize(std::max<dd::idx_t>(count, validity.Capacity()));
  arrow::internal::CopyBitmap(array.null_bitmap_data(), array.offset() + offset, count,
                              reinterpret_cast<uint8_t*>(validity.GetData()), 0);
}

void ShowFlat(const ArrayPtr& array, int64_t offset, int64_t count, dd::Vector& vector) {
  const dd::LogicalType& type = vector.GetType();
  switch (type.InternalType()) {
    case dd::PhysicalType::BOOL: {
      const auto& flags = static_cast<const arrow::BooleanArray&>(*array);
      bool* out = FlatVector::GetDataMutable<bool>(vector);
      for (int64_t i = 0; i < count; ++i) out[i] = flags.Value(offset + i);
      break;
    }
    case dd::PhysicalType::VARCHAR:
      ShowText(array, offset, count, vector);
      break;
    case dd::PhysicalType::LIST:
      ShowList(static_cast<const arrow::LargeListArray&>(*array), offset, count, vector);
      break;
    case dd::PhysicalType::ARRAY:
      IsPackedArray(type)
          ? ShowPackedArray(static_cast<const arrow::StructArray&>(*array), offset, count, vector)
          : ShowArray(static_cast<const arrow::LargeListArray&>(*array), offset, count, vector);
      break;
    case dd::PhysicalType::STRUCT: {
      int index = 0;
      for (dd::Vector& member : dd::StructVector::GetEntries(vector)) {
        ShowFlat(static_cast<const arrow::StructArray&>(*array).field(index++), offset, count,
                 member);
      }
      break;
    }
    default:
      Borrow(array, offset, count, vector);
  }
  FlatVector::SetSize(vector, count);
  ShowNulls(*array, offset, count, vector);
}

}  // namespace

void ColumnView::Show(int64_t offset, dd::idx_t count, dd::Vector& vector) {
  if (array_->type_id() != arrow::Type::DICTIONARY) {
    return ShowFlat(array_, offset, static_cast<int64_t>(count), vector);
  }
  const auto& coded = static_cast<const arrow::DictionaryArray&>(*array_);
  int64_t entries = coded.dictionary()->length();
  if (!dictionary_ && entries > array_->length()) {
    array_ = WithoutDictionary(array_);
    return Show(offset, count, vector);
  }
  bool has_nulls = coded.null_count() > 0;
  if (!dictionary_) {
    // One more entry stands for NULL.
    dd::idx_t size = entries + (has_nulls ? 1 : 0);
    dictionary_ = dd::DictionaryVector::CreateReusableDictionary(vector.GetType(), size);
    ShowFlat(coded.dictionary(), 0, entries, dictionary_->data);
    FlatVector::SetSize(dictionary_->data, size);
    if (has_nulls) FlatVector::SetNull(dictionary_->data, entries, true);
  }
  dd::SelectionVector codes(count);
  std::copy_n(coded.data()->GetValues<uint32_t>(1) + offset, count, codes.data());
  for (dd::idx_t i = 0; has_nulls && i < count; ++i) {
    if (coded.IsNull(offset + static_cast<int64_t>(i))) codes.set_index(i, entries);
  }
  vector.Dictionary(dictionary_, codes, count);
}

void ForEachChunk(const Batch& batch, int64_t rows, const Types& types,
                  const std::function<void(dd::DataChunk&, int64_t)>& visit) {
  std::vector<ColumnView> views(batch.begin(), batch.end());
  dd::DataChunk chunk;
  if (!types.empty()) chunk.Initialize(dd::Allocator::DefaultAllocator(), types);
  for (int64_t first = 0; first < rows; first += STANDARD_VECTOR_SIZE) {
    dd::idx_t count = std::min<int64_t>(STANDARD_VECTOR_SIZE, rows - first);
    chunk.Reset();
    for (size_t i = 0; i < views.size(); ++i) views[i].Show(first, count, chunk.data[i]);
    chunk.SetCardinalityUnsafe(count);
    visit(chunk, first);
  }
}

}  // namespace upwell::sql
