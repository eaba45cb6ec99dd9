#include "base/shared_map.h"

#include <gtest/gtest.h>

#include <random>
#include <utility>

namespace upwell::test {
namespace {

TEST(SharedMap, CopiesKeepTheirOwnContents) {
  std::mt19937 random(1);  // NOLINT(*-msc51-cpp,*-msc32-c,*-random-generator-seed)
  std::vector<std::pair<SharedMap<int, int>, std::map<int, int>>> versions(1);
  for (int step = 1; step < 4000; ++step) {
    if (step % 100 == 0) versions.push_back(versions.back());
    auto& [shared, plain] = versions.back();
    int key = step < 2000 ? static_cast<int>(random() % 1000) : step / 2 % 1000;
    if (step < 2000) {
      shared.Put(key, plain[key] = step);
    } else {
      shared.Erase(key);
      plain.erase(key);
    }
  }
  for (const auto& [shared, plain] : versions) {
    auto expected = plain.lower_bound(300);
    shared.VisitFrom(300, [&](int value) {
      EXPECT_TRUE(expected != plain.end() && expected->second == value);
      if (expected != plain.end()) ++expected;
      return true;
    });
    EXPECT_EQ(expected, plain.end());
    for (int key = 0; key < 1000; ++key)
      EXPECT_EQ(shared.Find(key), plain.contains(key) ? plain.at(key) : 0);
  }
}

}  // namespace
}  // namespace upwell::test
