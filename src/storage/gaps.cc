#include "storage/gaps.h"

#include <arrow/array.h>

#include <algorithm>

namespace upwell {

bool CanCloseGaps(const arrow::Array& array) {
  int width = array.type()->byte_width();
  return width > 0 && width <= 16 && array.null_count() == 0;
}

ArrayPtr CloseGaps(const arrow::Array& array, std::span<const uint32_t> gaps) {
  int64_t width = array.type()->byte_width();
  int64_t count = array.length() - std::ssize(gaps);
  std::shared_ptr<arrow::Buffer> values = Allocate(count * width);
  const auto* in = array.data()->GetValues<uint8_t>(1, array.offset() * width);
  uint8_t* out = values->mutable_data();
  int64_t begin = 0;
  for (int64_t gap : gaps) {
    out = std::copy(in + begin * width, in + gap * width, out);
    begin = gap + 1;
  }
  std::copy(in + begin * width, in + array.length() * width, out);
  auto data = arrow::ArrayData::Make(array.type(), count, {nullptr, values}, 0);
  data->dictionary = array.data()->dictionary;
  return arrow::MakeArray(data);
}

}  // namespace upwell
