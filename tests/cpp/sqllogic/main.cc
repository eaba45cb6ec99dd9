// Runs .test files, each once in every update mode.

#include <gtest/gtest.h>

#include <iostream>
#include <utility>

#include "sqllogic/runner.h"

namespace upwell::test {
namespace {

namespace fs = std::filesystem;

class FileTest final : public testing::Test {
 public:
  FileTest(fs::path file, std::string update_mode)
      : file_(std::move(file)), update_mode_(std::move(update_mode)) {}

  void TestBody() override { Runner(file_, update_mode_).Run(); }

 private:
  fs::path file_;
  std::string update_mode_;
};

void RegisterFile(const fs::path& file) {
  std::string suite = fs::absolute(file).parent_path().filename() / file.stem();
  for (const char* mode : {"auto", "rows", "cells"}) {
    testing::RegisterTest(suite.c_str(), mode, nullptr, nullptr, file.c_str(), 1,
                          [=]() -> testing::Test* { return new FileTest(file, mode); });
  }
}

void RegisterPath(const fs::path& path) {
  if (!fs::is_directory(path)) return RegisterFile(path);
  for (const fs::path& file : FilesUnder(path)) {
    if (file.extension() == ".test") RegisterFile(file);
  }
}

}  // namespace
}  // namespace upwell::test

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  for (int i = 1; i < argc; ++i) upwell::test::RegisterPath(argv[i]);
  if (testing::UnitTest::GetInstance()->total_test_count() == 0) {
    std::cerr << "Usage: sqllogic [--gtest_filter='*.auto'] FILE_OR_DIRECTORY...\n";
    return 2;
  }
  return RUN_ALL_TESTS();
}
