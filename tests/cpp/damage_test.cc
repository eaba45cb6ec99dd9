// Damaged files are found, and a failing disk loses nothing.

#include "support/database_test.h"

namespace upwell::test {
namespace {

namespace fs = std::filesystem;

class DamageTest : public DatabaseTest {
 protected:
  DamageTest() {
    Sql("CREATE TABLE t AS SELECT i AS k, hash(i) AS x FROM range(30000) r(i);"
        "ALTER TABLE t ADD COLUMN y AS hash(x); REFRESH COLUMN y ON t;"
        "UPDATE t SET x = hash(-k) WHERE k % 2 = 0");
  }

  bool VerifyNames(const fs::path& file) {
    Reopen();
    return ContainsIgnoringCase(Join(client_->database.Verify()), file.filename().string());
  }
  std::string Digest() { return Sql("SELECT count(*), sum(hash(k, x, y)) FROM t"); }
};

TEST_F(DamageTest, VerifyFindsAFlippedBitAnywhereInAnyFile) {
  ASSERT_GE(FilesUnder(data_).size(), 3U);
  for (const fs::path& file : FilesUnder(data_)) {
    const std::string good = ReadFile(file);
    for (size_t offset : {size_t{0}, size_t{6}, good.size() / 2, good.size() - 40}) {
      std::string bad = good;
      bad[offset] ^= 1;
      WriteFile(file, bad);
      EXPECT_TRUE(VerifyNames(file)) << file << " at " << offset;
    }
    WriteFile(file, good);
  }
  Reopen();
  EXPECT_EQ(client_->database.Verify(), Lines{});
}

TEST_F(DamageTest, VerifyFindsAShortOrMissingFileEvenIfItIsCached) {
  Digest();
  fs::path file = FilesUnder(data_).front();
  fs::resize_file(file, fs::file_size(file) / 2);
  EXPECT_NE(client_->database.Verify(), Lines{});
  fs::remove(file);
  EXPECT_TRUE(VerifyNames(file));
}

TEST_F(DamageTest, VerifyCoversFilesThatOnlyOldVersionsUse) {
  fs::path file = FilesUnder(data_).front();
  Sql("OPTIMIZE TABLE t ORDER BY x");
  fs::remove(file);
  EXPECT_TRUE(VerifyNames(file));
}

TEST_F(DamageTest, AQueryOverDamageFailsInsteadOfAnswering) {
  Sql("OPTIMIZE TABLE t; VACUUM RETAIN 0 SECONDS");
  for (const fs::path& file : FilesUnder(data_)) {
    std::string bytes = ReadFile(file);
    bytes[bytes.size() / 2] ^= 1;
    WriteFile(file, bytes);
  }
  Reopen();
  EXPECT_THROW(Digest(), StorageError);
}

TEST_F(DamageTest, AStatementWhoseDiskFailsAtAnyPointChangesNothing) {
  for (const char* statement :
       {"INSERT INTO t SELECT k + 30000, x FROM t", "UPDATE t SET x = hash(x) WHERE k % 3 > 0",
        "REFRESH COLUMN y ON t", "OPTIMIZE TABLE t ORDER BY x"}) {
    const std::string before = Digest();
    int failures = 0;
    for (;; ++failures) {
      ASSERT_LT(failures, 200) << statement;
      files_->FailAfter(failures);
      try {
        Sql(statement);
        break;
      } catch (const Error& error) {
        EXPECT_TRUE(ContainsIgnoringCase(error.what(), "The disk is gone")) << error.what();
      }
      files_->Repair();
      ASSERT_EQ(Digest(), before) << statement << " at operation " << failures;
    }
    files_->Repair();
    EXPECT_GT(failures, 0) << statement;
  }
  EXPECT_EQ(client_->database.Verify(), Lines{});

  Sql("VACUUM RETAIN 0 SECONDS");
  EXPECT_EQ(std::ssize(FilesUnder(data_)), Number("SELECT count(DISTINCT path) FROM upwell.files"));
}

}  // namespace
}  // namespace upwell::test
