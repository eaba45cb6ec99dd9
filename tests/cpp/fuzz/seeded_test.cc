// A few thousand seeded mutations of each target's inputs. `make soak` runs libFuzzer on them.

#include <gtest/gtest.h>

#include <random>

#include "fuzz/targets.h"
#include "upwell/error.h"

namespace upwell::test {
namespace {

std::string Mutate(std::string bytes, const std::string& other, std::mt19937& random) {
  for (size_t edits = 1 + random() % 3; edits > 0 && !bytes.empty(); --edits) {
    size_t at = random() % bytes.size();
    switch (random() % 4) {
      case 0:
        bytes[at] = static_cast<char>(random());
        break;
      case 1:
        bytes.erase(at, 1 + random() % 8);
        break;
      case 2:
        bytes.insert(at, other, random() % other.size(), random() % 16);
        break;
      default:
        bytes.resize(at);
    }
  }
  return bytes;
}

TEST(Fuzz, EveryParserAnswersOrRefuses) {
  constexpr int kInputs = 3000;
  for (const auto& [name, make] : FuzzTargets()) {
    FuzzTarget target = make();
    std::seed_seq seed(name.begin(), name.end());
    std::mt19937 random(seed);
    auto any_seed = [&] { return target.seeds[random() % target.seeds.size()]; };
    int refused = 0;
    for (int input = 0; input < kInputs; ++input) {
      std::string bytes = Mutate(any_seed(), any_seed(), random);
      try {
        target.parse(bytes);
      } catch (const Error&) {
        ++refused;
      } catch (const std::exception& other) {
        ADD_FAILURE() << name << " threw " << other.what() << " for "
                      << testing::PrintToString(bytes);
      }
    }
    EXPECT_GT(refused, 0) << name;
    EXPECT_LT(refused, kInputs) << name;
  }
}

}  // namespace
}  // namespace upwell::test
