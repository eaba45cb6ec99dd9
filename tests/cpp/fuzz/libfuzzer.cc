// Run as `libfuzzer CORPUS`. The folder's name chooses the target, whose seeds are put there first.

#include "fuzz/targets.h"
#include "support/files.h"
#include "upwell/error.h"

namespace {

upwell::test::FuzzTarget& Target(const std::string& name = "") {
  static upwell::test::FuzzTarget target = upwell::test::FuzzTargets().at(name)();
  return target;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-non-const-parameter)
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** arguments) {
  std::filesystem::path corpus = (*arguments)[1];
  for (int number = 0; const std::string& seed : Target(corpus.filename()).seeds) {
    upwell::test::WriteFile(corpus / std::to_string(number++), seed);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) try {
  Target().parse({bytes, size});
  return 0;
} catch (const upwell::Error&) {
  return 0;
}
// NOLINTEND(readability-identifier-naming,readability-non-const-parameter)
