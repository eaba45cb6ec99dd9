// What statements cost, in bytes and files.

#include "support/database_test.h"

namespace upwell::test {
namespace {

class CostTest : public DatabaseTest {
 protected:
  static constexpr int64_t kEmbeddingBytes = int64_t{20000} * 64 * 4;

  // With `embedding`, the table is some fifty times larger than without.
  void CreateDocuments(const std::string& name, bool with_embedding) {
    Sql("CREATE TABLE " + name + " AS SELECT i AS id, (i % 10)::INTEGER AS label" +
        (with_embedding ? ", [random() FOR j IN range(64)]::FLOAT[64] AS embedding" : "") +
        " FROM range(20000) r(i)");
  }

  int64_t BytesReadCold(const std::string& sql) {
    Reopen();
    files_->bytes_read = 0;
    Sql(sql);
    return files_->bytes_read;
  }

  int64_t LastBytesWritten(const std::string& table) {
    return Number("SELECT arg_max(bytes_written, version) FROM upwell.versions" +
                  (" WHERE table_name = 'home.main." + table + "'"));
  }
};

TEST_F(CostTest, ASingleRowWriteIsUnderFourKilobytesAndMakesNoFile) {
  CreateDocuments("docs", true);
  files_->files_created = 0;
  for (std::string mode : {"auto", "rows", "cells"}) {
    Sql("ALTER TABLE docs SET update_mode = '" + mode + "'");
    EXPECT_EQ(Sql("UPDATE docs SET label = label + 1 WHERE id = 777"), "1");
    EXPECT_LT(LastBytesWritten("docs"), 4096) << mode;
  }
  Sql("DELETE FROM docs WHERE id = 778");
  EXPECT_LT(LastBytesWritten("docs"), 4096);
  EXPECT_EQ(files_->files_created, 0);
}

TEST_F(CostTest, ChangingLabelNeitherReadsNorWritesEmbedding) {
  CreateDocuments("wide", true);
  CreateDocuments("narrow", false);
  // The wider footer has more checksums, and reads are of whole blocks. One page is 512 KiB.
  constexpr int64_t kFooterAllowance = 16 << 10;
  for (std::string write :
       {"UPDATE {} SET label = label + 1 WHERE id % 100 = 0", "UPDATE {} SET label = 3",
        "MERGE INTO {} t USING range(500) s(i) ON t.id = s.i WHEN MATCHED THEN UPDATE SET label = "
        "i",
        "DELETE FROM {} WHERE label = 7"}) {
    int64_t narrow = BytesReadCold(ReplaceAll(write, "{}", "narrow"));
    EXPECT_LE(BytesReadCold(ReplaceAll(write, "{}", "wide")), narrow + kFooterAllowance) << write;
    EXPECT_LT(LastBytesWritten("wide"), kEmbeddingBytes / 50) << write;
  }
  EXPECT_GT(BytesReadCold("SELECT sum(embedding[1]) FROM wide"), kEmbeddingBytes / 2);
}

TEST_F(CostTest, ABackfillTouchesItsInputsAndItsOutputAlone) {
  CreateDocuments("docs", true);
  Sql("ALTER TABLE docs ADD COLUMN twice AS label * 2");
  EXPECT_LT(BytesReadCold("REFRESH COLUMN twice ON docs"), kEmbeddingBytes / 20);
  EXPECT_LT(LastBytesWritten("docs"), kEmbeddingBytes / 20);
}

TEST_F(CostTest, SchemaChangesAndRestoreTouchNoFile) {
  CreateDocuments("docs", true);
  files_->files_created = 0;
  EXPECT_EQ(BytesReadCold("ALTER TABLE docs ADD COLUMN tier INTEGER DEFAULT 3;"
                          "ALTER TABLE docs ALTER COLUMN label TYPE BIGINT;"
                          "ALTER TABLE docs RENAME COLUMN label TO class;"
                          "ALTER TABLE docs DROP COLUMN embedding;"
                          "RESTORE TABLE docs TO VERSION 1"),
            0);
  EXPECT_EQ(files_->files_created, 0);
}

TEST_F(CostTest, BoundsAndTheCacheSpareReads) {
  Sql("CREATE TABLE t AS SELECT i AS k, hash(i) AS x FROM range(1000000) r(i)");
  int64_t whole = BytesReadCold("SELECT sum(x), sum(k) FROM t");
  Sql("SELECT sum(x), sum(k) FROM t");
  files_->bytes_read = 0;
  Sql("SELECT sum(x), sum(k) FROM t");
  EXPECT_EQ(files_->bytes_read, 0);

  EXPECT_LT(BytesReadCold("SELECT x FROM t WHERE k = 500000"), whole / 4);
  EXPECT_LT(BytesReadCold("SELECT x FROM t JOIN (VALUES (7), (9)) s(k) USING (k)"), whole / 4);
  Sql("UPDATE t SET x = 0 WHERE k = 500000");
  EXPECT_LT(BytesReadCold("FROM changes('t', 1, 2)"), whole / 4);
}

TEST_F(CostTest, ThousandsOfSmallCommitsStayTidyAndKeepEveryVersion) {
  Sql("CREATE TABLE t AS SELECT i AS k, 0 AS x FROM range(50000) r(i)");
  for (int64_t i = 0; i < 1000; ++i) {
    Sql("UPDATE t SET x = x + 1 WHERE k = ?", {i * 37});
    Sql("INSERT INTO t VALUES (?, 1)", {-1 - i});
  }
  Reopen();
  EXPECT_LT(Number("SELECT count(*) FROM upwell.files"), 64);
  EXPECT_EQ(Number("SELECT max(version) FROM upwell.versions"), 2001);
  for (int version : {1, 2, 64, 65, 777, 1500, 2001}) {
    EXPECT_EQ(Number("SELECT sum(x) FROM t AT (VERSION => " + std::to_string(version) + ")"),
              version - 1);
  }
  EXPECT_EQ(client_->database.Verify(), Lines{});
}

}  // namespace
}  // namespace upwell::test
