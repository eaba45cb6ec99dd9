#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <vector>

namespace upwell {

// An ordered map whose copies share all but the parts that differ, so that a changed copy is cheap.
template <typename Key, typename Value>
class SharedMap {
 public:
  // The default value if the key is absent.
  Value Find(const Key& key) const {
    const Part& part = *parts_[PartOf(key)];
    auto found = part.find(key);
    return found == part.end() ? Value() : found->second;
  }

  void Put(const Key& key, Value value) {
    size_t index = PartOf(key);
    Part& part = Unshare(index);
    part[key] = std::move(value);
    if (part.size() <= kPartSize) return;
    auto middle = std::next(part.begin(), kPartSize / 2);
    parts_.insert(parts_.begin() + index + 1, std::make_shared<Part>(middle, part.end()));
    part.erase(middle, part.end());
  }

  void Erase(const Key& key) {
    size_t index = PartOf(key);
    if (!parts_[index]->contains(key)) return;
    Unshare(index).erase(key);
    if (parts_[index]->empty() && parts_.size() > 1) parts_.erase(parts_.begin() + index);
  }

  // Visits the values in order, from the key `first` on, for as long as `visit` returns true.
  template <typename Visit>
  void VisitFrom(const Key& first, const Visit& visit) const {
    for (size_t index = PartOf(first); index < parts_.size(); ++index) {
      for (auto entry = parts_[index]->lower_bound(first); entry != parts_[index]->end(); ++entry) {
        if (!visit(entry->second)) return;
      }
    }
  }

 private:
  using Part = std::map<Key, Value>;
  static constexpr size_t kPartSize = 64;

  size_t PartOf(const Key& key) const {
    auto next = std::partition_point(parts_.begin() + 1, parts_.end(),
                                     [&](const auto& part) { return part->begin()->first <= key; });
    return next - parts_.begin() - 1;
  }
  Part& Unshare(size_t index) {
    if (parts_[index].use_count() > 1) parts_[index] = std::make_shared<Part>(*parts_[index]);
    return *parts_[index];
  }

  // In order. Only a lone part may be empty.
  std::vector<std::shared_ptr<Part>> parts_{std::make_shared<Part>()};
};

}  // namespace upwell
