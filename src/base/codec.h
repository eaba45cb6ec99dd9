#pragma once

// The binary form of the records kept in the catalog. A struct takes part by listing its members
// in a static `Members(self)`, or by having its own `Encode` and `Decode`.

#include <bit>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <variant>
#include <vector>

#include "upwell/error.h"

namespace upwell {

template <typename T>
concept Whole = std::is_integral_v<T> || std::is_enum_v<T>;
template <typename T>
concept ListsMembers = requires(T record) { T::Members(record); };

class Encoder {
 public:
  template <Whole T>
  void Put(T value) {
    auto number = static_cast<int64_t>(value);
    uint64_t bits = static_cast<uint64_t>(number) << 1U ^ (number < 0 ? ~uint64_t{0} : 0);
    for (; bits >= 0x80; bits >>= 7U) bytes_.push_back(static_cast<char>(bits | 0x80U));
    bytes_.push_back(static_cast<char>(bits));
  }
  void Put(double value) { Put(std::bit_cast<int64_t>(value)); }
  void Put(std::monostate /*nothing*/) {}
  void Put(const std::string& text) {
    Put(text.size());
    bytes_ += text;
  }
  template <ListsMembers T>
  void Put(const T& record) {
    std::apply([&](const auto&... member) { (Put(member), ...); }, T::Members(record));
  }
  template <typename T>
  auto Put(const T& record) -> decltype(record.Encode(*this)) {
    record.Encode(*this);
  }
  template <typename T>
  void Put(const std::shared_ptr<const T>& record) {
    Put(*record);
  }
  template <typename T>
  void Put(const std::optional<T>& value) {
    Put(value.has_value());
    if (value) Put(*value);
  }
  template <typename... T>
  void Put(const std::variant<T...>& value) {
    Put(value.index());
    std::visit([&](const auto& held) { Put(held); }, value);
  }
  template <typename T>
  void Put(const std::vector<T>& items) {
    Put(items.size());
    for (const T& item : items) Put(item);
  }
  template <typename K, typename V>
  void Put(const std::map<K, V>& items) {
    Put(items.size());
    for (const auto& [key, value] : items) {
      Put(key);
      Put(value);
    }
  }

  std::string Take() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  [[noreturn]] static void Fail() { throw StorageError("A record in the catalog is damaged."); }

  template <typename T>
  T Get() {
    T value{};
    Read(value);
    return value;
  }
  std::string_view GetBytes() { return Skip(GetCount()); }
  bool AtEnd() const { return rest_.empty(); }

 private:
  std::string_view Skip(size_t size) {
    if (size > rest_.size()) Fail();
    std::string_view skipped = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return skipped;
  }
  // Each item takes a byte at least, which bounds what a damaged count can allocate.
  size_t GetCount() {
    auto count = Get<size_t>();
    if (count > rest_.size()) Fail();
    return count;
  }

  template <Whole T>
  void Read(T& value) {
    uint64_t bits = 0;
    for (unsigned shift = 0;; shift += 7) {
      if (shift > 63) Fail();
      auto byte = static_cast<uint8_t>(Skip(1)[0]);
      bits |= uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) break;
    }
    value = static_cast<T>(bits >> 1U ^ ((bits & 1U) != 0 ? ~uint64_t{0} : 0));
  }
  void Read(double& value) { value = std::bit_cast<double>(Get<int64_t>()); }
  static void Read(std::monostate& /*nothing*/) {}
  void Read(std::string& text) { text = GetBytes(); }
  template <ListsMembers T>
  void Read(T& record) {
    std::apply([&](auto&... member) { (Read(member), ...); }, T::Members(record));
  }
  template <typename T>
  auto Read(T& record) -> decltype(void(T::Decode(*this))) {
    record = T::Decode(*this);
  }
  template <typename T>
  void Read(std::shared_ptr<const T>& record) {
    record = std::make_shared<const T>(Get<T>());
  }
  template <typename T>
  void Read(std::optional<T>& value) {
    if (Get<bool>()) value = Get<T>();
  }
  template <typename... T>
  void Read(std::variant<T...>& value) {
    auto index = Get<size_t>();
    if (index >= sizeof...(T)) Fail();
    size_t alternative = 0;
    ((alternative++ == index ? void(value = Get<T>()) : void()), ...);
  }
  template <typename T>
  void Read(std::vector<T>& items) {
    for (size_t count = GetCount(); count > 0; --count) items.push_back(Get<T>());
  }
  template <typename K, typename V>
  void Read(std::map<K, V>& items) {
    for (size_t count = GetCount(); count > 0; --count) {
      K key = Get<K>();
      items.insert_or_assign(std::move(key), Get<V>());
    }
  }

  std::string_view rest_;
};

template <typename T>
std::string ToBytes(const T& record) {
  Encoder encoder;
  encoder.Put(record);
  return encoder.Take();
}

template <typename T>
T FromBytes(std::string_view bytes) {
  Decoder decoder(bytes);
  T record = decoder.Get<T>();
  if (!decoder.AtEnd()) Decoder::Fail();
  return record;
}

}  // namespace upwell
