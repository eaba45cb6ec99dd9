// Opening a directory: sharing it, settings, read-only use and the format's version.

#include <sqlite3.h>

#include "support/database_test.h"

namespace upwell::test {
namespace {

using OpeningTest = DatabaseTest;

TEST_F(OpeningTest, TwoOpeningsSeeEachOthersCommitsAndConflict) {
  Client other = OpenAnother();
  EXPECT_TRUE(client_->database.was_created());
  EXPECT_FALSE(other.database.was_created());
  Sql("CREATE TABLE t AS SELECT 1 AS x");
  other.Sql("BEGIN; UPDATE t SET x = x + 10");
  Sql("UPDATE t SET x = x + 1");
  try {
    other.Sql("COMMIT");
    FAIL() << "The second writer was not refused";
  } catch (const ConflictError& error) {
    EXPECT_STREQ(error.sqlstate(), "40001");
  }
  other.Sql("UPDATE t SET x = x + 10");
  EXPECT_EQ(Sql("FROM t"), "12");
}

TEST_F(OpeningTest, AnIdleOpeningCatchesUpAfterHistoryIsGone) {
  Sql("CREATE TABLE t AS SELECT i AS k, 0 AS x FROM range(50000) r(i)");
  Client idle = OpenAnother();
  EXPECT_EQ(idle.Sql("SELECT sum(x) FROM t"), "0");
  for (int k = 0; k < 100; ++k) Sql("UPDATE t SET x = 1 WHERE k = ?", {int64_t{k}});
  Sql("VACUUM RETAIN 0 SECONDS");
  EXPECT_EQ(idle.Sql("SELECT sum(x) FROM t"), "100");
}

TEST_F(OpeningTest, AnOverrideHoldsForOneOpeningAndIsNotStored) {
  const std::string retention =
      "SELECT value FROM upwell.settings WHERE name = 'history.retain_seconds'";
  options_.settings["history.retain_seconds"] = "5";
  Client overridden = OpenAnother();
  EXPECT_EQ(Sql(retention), "604800");
  Sql("ALTER SYSTEM SET history.retain_seconds = 60");
  EXPECT_EQ(Sql(retention), "60");
  EXPECT_EQ(overridden.Sql(retention), "5");

  options_.settings["no.such_setting"] = "1";
  EXPECT_TRUE(Throws<InvalidStatementError>([&] { OpenAnother(); }, "no.such_setting"));
}

TEST_F(OpeningTest, ReadOnlyRefusesEveryWrite) {
  Sql("CREATE TABLE t AS SELECT 1 AS x; ALTER TABLE t ADD COLUMN y AS x + 1");
  options_.read_only = true;
  Client reader = OpenAnother();
  for (const char* write :
       {"UPDATE t SET x = 2", "INSERT INTO t VALUES (2)", "DROP TABLE t", "CREATE WORKSPACE w",
        "CREATE VIEW v AS FROM t", "ALTER TABLE t CREATE TAG a", "REFRESH COLUMN y ON t",
        "OPTIMIZE TABLE t", "VACUUM", "CALL run_due()", "RESTORE TABLE t TO VERSION 1",
        "ALTER SYSTEM SET column_refresh.enabled = true"}) {
    EXPECT_THROW(reader.Sql(write), PermissionDeniedError) << write;
  }
  Sql("UPDATE t SET x = 3");
  EXPECT_EQ(reader.Sql("FROM t"), "3\tNULL");
}

TEST_F(OpeningTest, AMissingDatabaseIsCreatedOnlyIfAsked) {
  auto absent = scratch_.path() / "absent";
  EXPECT_TRUE(Throws<Error>([&] { Database(absent, {.create_if_missing = false}); }, "absent"));
  EXPECT_TRUE(Throws<Error>([&] { Database(absent, {.read_only = true}); }, "absent"));
  EXPECT_FALSE(std::filesystem::exists(absent));
}

TEST_F(OpeningTest, ANewerFormatIsRefusedByName) {
  client_.reset();
  sqlite3* catalog = nullptr;
  ASSERT_EQ(sqlite3_open_v2((directory_ / "catalog.sqlite").c_str(), &catalog,
                            SQLITE_OPEN_READWRITE, "upwell"),
            SQLITE_OK);
  EXPECT_EQ(sqlite3_exec(catalog, "UPDATE state SET format_version = 99", {}, {}, {}), SQLITE_OK);
  sqlite3_close(catalog);
  EXPECT_TRUE(Throws<StorageError>([&] { Reopen(); }, "format"));
  EXPECT_TRUE(Throws<StorageError>([&] { Reopen(); }, "99"));
}

TEST_F(OpeningTest, ParametersAreJudgedAsLiteralsAre) {
  Sql("CREATE TABLE t AS SELECT 1 AS n, 'a' AS s, DATE '2026-01-01' AS d");
  Sql("UPDATE t SET n = ?, s = ?, d = ?", {int64_t{2}, Value{}, "2026-03-04"});
  EXPECT_EQ(Sql("FROM t"), "2\tNULL\t2026-03-04");
  EXPECT_TRUE(Throws<InvalidStatementError>([&] { Sql("UPDATE t SET n = ?", {1.5}); }, "CAST"));
  EXPECT_TRUE(
      Throws<InvalidStatementError>([&] { Sql("UPDATE t SET s = ?", {int64_t{5}}); }, "CAST"));
  EXPECT_TRUE(Throws<Error>([&] { Sql("UPDATE t SET d = ? WHERE false", {"soon"}); }, "soon"));
}

}  // namespace
}  // namespace upwell::test
