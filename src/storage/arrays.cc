#include "storage/arrays.h"

#include <arrow/array.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/compute/api_vector.h>
#include <arrow/compute/cast.h>
#include <arrow/compute/exec.h>
#include <arrow/util/bitmap_ops.h>
#include <arrow/util/byte_size.h>

#include <cstring>
#include <numeric>

#include "storage/arrow_status.h"
#include "storage/buffer_pool.h"

namespace upwell {
namespace {

using arrow::bit_util::BytesForBits;

bool IsDictionary(const arrow::Array& array) { return array.type_id() == arrow::Type::DICTIONARY; }

const uint8_t* FixedValues(const arrow::Array& array, int width) {
  return array.data()->GetValues<uint8_t>(1, array.offset() * width);
}

// Gives `copy` a width that is known at compile time where it can, so that its memcpy is a move.
template <typename Copy>
void WithWidth(int width, const Copy& copy) {
  if (width == 4) return copy(std::integral_constant<size_t, 4>());
  if (width == 8) return copy(std::integral_constant<size_t, 8>());
  copy(static_cast<size_t>(width));
}

ArrayPtr TakeByKernel(const arrow::Array& values, const arrow::Array& indices) {
  arrow::compute::ExecContext context(BufferPool());
  return Unwrap(arrow::compute::Take(values, indices, arrow::compute::TakeOptions::NoBoundsCheck(),
                                     &context));
}

std::shared_ptr<arrow::Buffer> CopyValidity(const arrow::Array& array) {
  std::shared_ptr<arrow::Buffer> validity = Allocate(BytesForBits(array.length()));
  std::memset(validity->mutable_data(), 0xFF, validity->size());
  if (array.null_count() > 0) {
    arrow::internal::CopyBitmap(array.null_bitmap_data(), array.offset(), array.length(),
                                validity->mutable_data(), 0);
  }
  return validity;
}

ArrayPtr PatchFixedWidth(const arrow::Array& base, const std::vector<Patch>& patches, int width) {
  std::shared_ptr<arrow::Buffer> values = Allocate(base.length() * width);
  uint8_t* out = values->mutable_data();
  std::memcpy(out, FixedValues(base, width), values->size());
  std::shared_ptr<arrow::Buffer> validity = base.null_count() > 0 ? CopyValidity(base) : nullptr;
  for (const Patch& patch : patches) {
    const uint8_t* in = FixedValues(*patch.values, width);
    WithWidth(width, [&](auto size) {
      for (size_t i = 0; i < patch.targets.size(); ++i) {
        std::memcpy(out + patch.targets[i] * size, in + i * size, size);
      }
    });
    if (!validity && patch.values->null_count() > 0) validity = CopyValidity(base);
    for (size_t i = 0; validity && i < patch.targets.size(); ++i) {
      arrow::bit_util::SetBitTo(validity->mutable_data(), patch.targets[i],
                                patch.values->IsValid(static_cast<int64_t>(i)));
    }
  }
  return arrow::MakeArray(arrow::ArrayData::Make(base.type(), base.length(), {validity, values}));
}

// Adds the patches' values to the dictionary, and patches the codes alone.
ArrayPtr PatchDictionary(const arrow::DictionaryArray& base, const std::vector<Patch>& patches) {
  std::vector<ArrayPtr> entries = {base.dictionary()};
  auto entry_count = static_cast<int32_t>(base.dictionary()->length());
  std::vector<Patch> code_patches;
  for (const Patch& patch : patches) {
    const arrow::Array& values = *patch.values;
    const auto* coded = dynamic_cast<const arrow::DictionaryArray*>(&values);
    bool shares_entries = coded != nullptr && coded->dictionary()->length() <= values.length();
    entries.push_back(shares_entries ? coded->dictionary() : patch.values);
    std::shared_ptr<arrow::Buffer> codes = Allocate(values.length() * 4);
    for (int32_t i = 0; i < values.length(); ++i) {
      int32_t code = shares_entries ? values.data()->GetValues<int32_t>(1)[i] : i;
      codes->mutable_data_as<int32_t>()[i] = entry_count + code;
    }
    entry_count += static_cast<int32_t>(entries.back()->length());
    code_patches.push_back(
        {std::make_shared<arrow::Int32Array>(values.length(), codes, CopyValidity(values)),
         patch.targets});
  }
  return std::make_shared<arrow::DictionaryArray>(
      base.type(), PatchFixedWidth(*base.indices(), code_patches, 4), Combine(entries));
}

}  // namespace

std::shared_ptr<arrow::Buffer> Allocate(int64_t bytes) {
  return Unwrap(arrow::AllocateBuffer(bytes, BufferPool()));
}

int ByteWidth(const arrow::DataType& type) {
  return type.id() == arrow::Type::DICTIONARY ? 0 : std::max(type.byte_width(), 0);
}

int64_t ByteSize(const arrow::Array& array) {
  int width = ByteWidth(*array.type());
  return width > 0 ? array.length() * width : Unwrap(arrow::util::ReferencedBufferSize(array));
}

int64_t ByteSize(const Batch& batch) {
  int64_t bytes = 0;
  for (const ArrayPtr& array : batch) bytes += ByteSize(*array);
  return bytes;
}

ArrayPtr Nulls(const TypePtr& type, int64_t count) {
  return Unwrap(arrow::MakeArrayOfNull(type, count, BufferPool()));
}

ArrayPtr Int64Array(std::span<const uint64_t> values) {
  std::shared_ptr<arrow::Buffer> buffer = Allocate(static_cast<int64_t>(values.size_bytes()));
  std::ranges::copy(values, buffer->mutable_data_as<uint64_t>());
  return std::make_shared<arrow::Int64Array>(values.size(), buffer);
}

std::span<const uint64_t> Int64Values(const arrow::Array& array) {
  return {array.data()->GetValues<uint64_t>(1), static_cast<size_t>(array.length())};
}

Indices SortedOrder(std::span<const uint64_t> numbers) {
  Indices order(numbers.size());
  std::iota(order.begin(), order.end(), 0);
  // A merge sort, because the numbers mostly come as a few ascending runs.
  std::ranges::stable_sort(order, {}, [&](uint32_t index) { return numbers[index]; });
  return order;
}

ArrayPtr WithLargeOffsets(const ArrayPtr& array) {
  arrow::Type::type id = array->type_id();
  bool is_text = id == arrow::Type::STRING || id == arrow::Type::STRING_VIEW;
  TypePtr type = is_text ? arrow::large_utf8() : arrow::large_binary();
  if (arrow::is_binary_view_like(id)) {
    arrow::compute::ExecContext context(BufferPool());
    return Unwrap(arrow::compute::Cast(*array, type, arrow::compute::CastOptions(), &context));
  }
  if (!arrow::is_binary_like(id)) return array;
  // Arrow's cast would make offsets for all that lies before a slice too.
  const auto& narrow = static_cast<const arrow::BinaryArray&>(*array);
  std::shared_ptr<arrow::Buffer> offsets = Allocate((narrow.length() + 1) * 8);
  std::copy_n(narrow.raw_value_offsets(), narrow.length() + 1, offsets->mutable_data_as<int64_t>());
  std::shared_ptr<arrow::Buffer> validity =
      narrow.null_count() > 0 ? CopyValidity(narrow) : nullptr;
  return arrow::MakeArray(arrow::ArrayData::Make(
      type, narrow.length(), {validity, offsets, narrow.value_data()}, narrow.null_count()));
}

ArrayPtr WithoutDictionary(const ArrayPtr& array) {
  if (!IsDictionary(*array)) return array;
  const auto& coded = static_cast<const arrow::DictionaryArray&>(*array);
  return TakeByKernel(*coded.dictionary(), *coded.indices());
}

ArrayPtr Take(const ArrayPtr& array, std::span<const uint32_t> indices) {
  return Gather({{array, indices}});
}

Batch Take(const Batch& batch, std::span<const uint32_t> indices) {
  Batch taken;
  taken.reserve(batch.size());
  for (const ArrayPtr& column : batch) taken.push_back(Take(column, indices));
  return taken;
}

ArrayPtr Gather(const std::vector<Pick>& picks) {
  const TypePtr& type = picks.front().values->type();
  int width = ByteWidth(*type);
  int64_t count = 0;
  for (const Pick& pick : picks) {
    count += std::ssize(pick.indices);
    if (pick.values->null_count() > 0) width = 0;
  }
  if (width == 0) {
    std::vector<ArrayPtr> parts;
    for (const Pick& pick : picks) {
      Indices shifted(pick.indices.begin(), pick.indices.end());
      for (uint32_t& index : shifted) index += pick.shift;
      parts.push_back(TakeByKernel(
          *pick.values, arrow::UInt32Array(std::ssize(shifted), arrow::Buffer::Wrap(shifted))));
    }
    return parts.size() == 1 ? parts[0] : Combine(parts);
  }
  // Most takes are of a few plain numbers, where calling a compute kernel costs more than the work.
  std::shared_ptr<arrow::Buffer> values = Allocate(count * width);
  uint8_t* out = values->mutable_data();
  for (const Pick& pick : picks) {
    const uint8_t* in = FixedValues(*pick.values, width);
    WithWidth(width, [&](auto size) {
      for (uint32_t index : pick.indices) {
        std::memcpy(out, in + static_cast<uint32_t>(index + pick.shift) * size, size);
        out += size;
      }
    });
  }
  return arrow::MakeArray(arrow::ArrayData::Make(type, count, {nullptr, values}, 0));
}

ArrayPtr Combine(const std::vector<ArrayPtr>& arrays) {
  std::vector<ArrayPtr> plain;
  plain.reserve(arrays.size());
  for (const ArrayPtr& array : arrays) plain.push_back(WithoutDictionary(array));
  return plain.size() == 1 ? plain[0] : Unwrap(arrow::Concatenate(plain, BufferPool()));
}

ArrayPtr NullExcept(const ArrayPtr& array, std::span<const uint32_t> kept) {
  std::shared_ptr<arrow::ArrayData> data = array->data()->Copy();
  std::shared_ptr<arrow::Buffer> validity = Allocate(BytesForBits(data->offset + data->length));
  std::memset(validity->mutable_data(), 0, validity->size());
  for (uint32_t index : kept) {
    arrow::bit_util::SetBitTo(validity->mutable_data(), data->offset + index,
                              array->IsValid(index));
  }
  data->buffers[0] = validity;
  data->null_count = arrow::kUnknownNullCount;
  return arrow::MakeArray(data);
}

ArrayPtr Compacted(const ArrayPtr& array) {
  Indices all(array->length());
  std::iota(all.begin(), all.end(), 0);
  if (array->null_count() == 0) return Take(array, all);
  return TakeByKernel(
      *array, arrow::UInt32Array(array->length(), arrow::Buffer::Wrap(all), CopyValidity(*array)));
}

ArrayPtr ApplyPatches(const ArrayPtr& base, const std::vector<Patch>& patches) {
  if (patches.empty()) return base;
  if (int width = ByteWidth(*base->type()); width > 0) {
    return PatchFixedWidth(*base, patches, width);
  }
  if (IsDictionary(*base)) {
    return PatchDictionary(static_cast<const arrow::DictionaryArray&>(*base), patches);
  }
  std::vector<ArrayPtr> sources = {base};
  Indices chosen(base->length());
  std::iota(chosen.begin(), chosen.end(), 0);
  auto next = static_cast<uint32_t>(base->length());
  for (const Patch& patch : patches) {
    sources.push_back(patch.values);
    for (uint32_t target : patch.targets) chosen[target] = next++;
  }
  return Take(Combine(sources), chosen);
}

Indices Differences(const ArrayPtr& a, const ArrayPtr& b) {
  ArrayPtr left = WithoutDictionary(a);
  ArrayPtr right = WithoutDictionary(b);
  Indices different;
  auto collect = [&](const auto& same_value) {
    for (uint32_t i = 0; i < left->length(); ++i) {
      bool valid = left->IsValid(i);
      if (valid != right->IsValid(i) || (valid && !same_value(i))) different.push_back(i);
    }
  };
  if (int width = ByteWidth(*left->type()); width > 0) {
    const uint8_t* x = FixedValues(*left, width);
    const uint8_t* y = FixedValues(*right, width);
    WithWidth(width, [&](auto size) {
      collect([&](size_t i) { return std::memcmp(x + i * size, y + i * size, size) == 0; });
    });
  } else if (arrow::is_large_binary_like(left->type_id())) {
    const auto& x = static_cast<const arrow::LargeBinaryArray&>(*left);
    const auto& y = static_cast<const arrow::LargeBinaryArray&>(*right);
    collect([&](int64_t i) { return x.GetView(i) == y.GetView(i); });
  } else {
    auto exact = arrow::EqualOptions().nans_equal(true).signed_zeros_equal(false);
    collect([&](int64_t i) { return left->RangeEquals(i, i + 1, i, *right, exact); });
  }
  return different;
}

}  // namespace upwell
