// Reading single pages, and finding rows by value.

#include <random>

#include "support/database_test.h"

namespace upwell::test {
namespace {

class LookupTest : public DatabaseTest {
 protected:
  int64_t BytesRead(const std::string& sql) {
    files_->bytes_read = 0;
    Sql(sql);
    return files_->bytes_read;
  }

  // Putting the column in a list hides it from the scan, which then reads every row.
  void ExpectSameAsScan(const std::string& column, const std::string& condition) {
    std::string rows = "SELECT count(*), sum(hash(t))::VARCHAR FROM t WHERE ";
    std::string scanned = Sql(rows + "[" + column + "][1] " + condition);
    for (int turn = 0; turn < 3; ++turn)
      EXPECT_EQ(Sql(rows + column + " " + condition), scanned) << column << condition;
  }
};

TEST_F(LookupTest, OneRowCostsAPageOfEachColumn) {
  Sql("CREATE TABLE t AS SELECT i AS id, md5(i::VARCHAR) AS body, hash(i) AS n FROM range(200000) "
      "r(i)");
  Reopen();
  int64_t group = BytesRead("FROM t WHERE id < 65536");
  Reopen();
  Sql("FROM t WHERE id = 1");
  EXPECT_LT(BytesRead("FROM t WHERE id = 100000"), group / 16);
  EXPECT_LT(BytesRead("UPDATE t SET n = 0 WHERE id = 150000"), group / 64);
}

TEST_F(LookupTest, AGroupThatIsLookedInOftenIsReadOnce) {
  Sql("CREATE TABLE t AS SELECT i AS id, md5(i::VARCHAR) AS body FROM range(65536) r(i)");
  Reopen();
  for (int id = 0; id < 20; ++id) Sql("FROM t WHERE id = " + std::to_string(id * 3000));
  EXPECT_EQ(BytesRead("FROM t WHERE id = 65000"), 0);
}

TEST_F(LookupTest, AnUnorderedKeyIsIndexedAtItsSecondLookup) {
  // The index fits in the cache, and the column does not.
  options_.settings["cache_bytes"] = "6MB";
  Reopen();
  Sql("CREATE TABLE t AS SELECT md5(i::VARCHAR) AS key, 0 AS n FROM range(500000) r(i)");
  int64_t scan = BytesRead("UPDATE t SET n = 1 WHERE key = md5('1')");
  EXPECT_GT(scan, 500000 * 32);
  Sql("UPDATE t SET n = 1 WHERE key = md5('2')");
  EXPECT_LT(BytesRead("UPDATE t SET n = 1 WHERE key = md5('333333')"), scan / 50);
  EXPECT_LT(BytesRead("MERGE INTO t USING (SELECT md5((i * 100000)::VARCHAR) AS key FROM range(5) "
                      "r(i)) s USING (key) WHEN MATCHED THEN UPDATE SET n = 1"),
            scan / 10);
  EXPECT_EQ(Sql("SELECT sum(n) FROM t"), "8");
}

TEST_F(LookupTest, PagesOfEveryShapeHoldTheSameValuesAsTheirGroups) {
  Sql(R"(CREATE TABLE t AS SELECT i AS id, i % 3 = 0 AS flag, (i % 100)::TINYINT AS tiny,
           nullif(i % 7, 0) * 1.5::DOUBLE AS few, 'kind ' || nullif(i % 5, 0) AS kind,
           repeat('x', i % 40) || i AS text, md5(i::VARCHAR)::UUID AS uuid,
           range(i % 4) AS list, {'a': i, 'b': [nullif(i % 3, 0)::VARCHAR]} AS record,
           CASE WHEN i % 11 > 0 THEN [i, nullif(i % 2, 0)]::FLOAT[2] END AS pair,
           CASE WHEN i < 60000 THEN 'same' ELSE repeat(md5(i::VARCHAR), 8) END AS overflowing
         FROM range(70000) r(i))");
  for (int64_t id : {0, 2047, 2048, 40001, 61000, 65535, 65536, 69999}) {
    Reopen();
    std::string by_page = Sql("FROM t WHERE id = ?", {id});
    EXPECT_EQ(
        by_page,
        Sql("SELECT unnest(row) FROM (SELECT list(t)[$1 + 1] AS row FROM (FROM t ORDER BY id) t)",
            {id}));
  }
}

TEST_F(LookupTest, LookupsAgreeWithScansThroughChanges) {
  Sql(R"(CREATE TABLE t AS SELECT i // 3 * (i // 20000 + 1) AS rising, nullif((hash(i) % 50000)::INTEGER, 7) AS number,
           (hash(i) % 50000)::VARCHAR AS text, (hash(i) % 50000)::HUGEINT AS huge FROM range(100000) r(i))");
  std::mt19937 random(1);  // NOLINT(*-msc51-cpp,*-msc32-c,*-random-generator-seed)
  for (const char* change :
       {"SELECT 1",
        "UPDATE t SET rising = 5, number = 5, text = '5', huge = 5 WHERE number % 9000 = 1",
        "DELETE FROM t WHERE rising % 4 = 1", "INSERT INTO t FROM t LIMIT 20000",
        "UPDATE t SET number = number + 1 WHERE rising % 3 = 0", "UPDATE t SET text = text || '0'",
        "ALTER TABLE t ALTER COLUMN number TYPE BIGINT", "OPTIMIZE TABLE t"}) {
    Sql(change);
    for (const char* column : {"rising", "number", "text", "huge"}) {
      auto value = [&] { return "'" + std::to_string(random() % 5000 * 10) + "'"; };
      ExpectSameAsScan(column, "= '5'");
      ExpectSameAsScan(column, "= " + value());
      ExpectSameAsScan(column, "IN (" + value() + ", " + value() + ", '0', '7', '166665', '-1')");
      ExpectSameAsScan(column,
                       std::string("IN (SELECT ") + column + " FROM t WHERE hash(t) % 5000 = 0)");
    }
  }
}

}  // namespace
}  // namespace upwell::test
