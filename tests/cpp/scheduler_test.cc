// The background thread. The pacing rules themselves are in sql/scheduler, through run_due().

#include "support/database_test.h"

namespace upwell::test {
namespace {

using namespace std::chrono_literals;

class SchedulerTest : public DatabaseTest {
 protected:
  SchedulerTest() {
    options_.scheduler = true;
    options_.settings = {{"column_refresh.enabled", "true"}, {"maintenance.enabled", "false"}};
    Reopen();
    Sql("CREATE TABLE t AS SELECT 1 AS x; CREATE TABLE beats (x INTEGER);"
        "CREATE MATERIALIZED VIEW pulse WITH (auto_refresh_enabled = true) AS"
        "  SELECT count(*) AS n FROM beats");
  }

  // Shows that the scheduler has looked at the present state, so that what it left alone was
  // not merely late.
  void LetSchedulerLook() {
    for (int pass = 0; pass < 2; ++pass) {
      Sql("INSERT INTO beats VALUES (1)");
      ASSERT_TRUE(client_->Becomes("SELECT n = (SELECT count(*) FROM beats) FROM pulse", "true"));
    }
  }
};

TEST_F(SchedulerTest, ColumnsAndViewsFollowAWriteWithNobodyAsking) {
  Sql("ALTER TABLE t ADD COLUMN y AS x * 2;"
      "CREATE MATERIALIZED VIEW v WITH (auto_refresh_enabled = true) AS SELECT sum(y) AS s FROM t");
  EXPECT_TRUE(client_->Becomes("FROM v", "2"));
  Sql("UPDATE t SET x = 21");
  client_->connection.WaitUntilFresh("v", 20s);
  EXPECT_EQ(Sql("FROM v"), "42");
}

TEST_F(SchedulerTest, IntervalsGoByTheClock) {
  Sql("ALTER TABLE t ADD COLUMN y AS x * 2 WITH (auto_refresh_interval_seconds = 100);"
      "CREATE MATERIALIZED VIEW v"
      "  WITH (auto_refresh_enabled = true, auto_refresh_interval_seconds = 200)"
      "  AS SELECT count(*) AS n FROM t");
  ASSERT_TRUE(
      client_->Becomes("SELECT state FROM upwell.jobs WHERE column_name = 'y'", "succeeded"));
  Sql("INSERT INTO t VALUES (2)");
  const std::string progress = "SELECT count(y), (FROM v) FROM t";

  clock_->Advance(99s);
  LetSchedulerLook();
  EXPECT_EQ(Sql(progress), "1\t1");
  clock_->Advance(1s);
  EXPECT_TRUE(client_->Becomes(progress, "2\t1"));
  clock_->Advance(100s);
  EXPECT_TRUE(client_->Becomes(progress, "2\t2"));
}

TEST_F(SchedulerTest, SeesWritesAndSettingsFromAnotherProcess) {
  options_.settings.erase("column_refresh.enabled");
  Reopen();
  options_.scheduler = false;
  Client other = OpenAnother();
  other.Sql("ALTER TABLE t ADD COLUMN y AS x * 2");
  LetSchedulerLook();
  EXPECT_EQ(other.Sql("SELECT y FROM t"), "NULL");
  other.Sql("ALTER SYSTEM SET column_refresh.enabled = true");
  EXPECT_TRUE(other.Becomes("SELECT y FROM t", "2"));
}

TEST_F(SchedulerTest, AFailedJobBacksOff) {
  Sql("CREATE MATERIALIZED VIEW v WITH (auto_refresh_enabled = true) AS"
      "  SELECT x::TINYINT AS x FROM t;"
      "UPDATE t SET x = 1000");
  const std::string failures = "SELECT count(*) FROM upwell.jobs WHERE state = 'failed'";
  ASSERT_TRUE(client_->Becomes(failures, "1"));
  LetSchedulerLook();
  EXPECT_EQ(Sql(failures), "1");
  EXPECT_EQ(Sql("SELECT waiting_for LIKE '%back%' FROM upwell.freshness"
                "  WHERE table_name = 'home.main.v'"),
            "true");
  clock_->Advance(24h);
  EXPECT_TRUE(client_->Becomes(failures, "2"));
}

TEST_F(SchedulerTest, ASlowJobDoesNotStarveTheRest) {
  Sql("CREATE TABLE big AS SELECT i AS k FROM range(100000) r(i)");
  files_->HoldNextWrite();
  Sql("ALTER TABLE big ADD COLUMN h AS hash(k)");
  ASSERT_TRUE(files_->WaitUntilHeld());
  LetSchedulerLook();
  EXPECT_EQ(Sql("SELECT state FROM upwell.jobs WHERE column_name = 'h'"), "in_progress");
  files_->Release();
  EXPECT_TRUE(client_->Becomes("SELECT count(h) FROM big", "100000"));
}

TEST_F(SchedulerTest, WaitingRaisesAtOnceIfSomethingIsSwitchedOff) {
  Sql("ALTER TABLE t ADD COLUMN y AS x * 2 WITH (auto_refresh_enabled = false);"
      "CREATE MATERIALIZED VIEW v WITH (auto_refresh_enabled = true) AS SELECT y FROM t");
  for (const char* name : {"t", "v"}) {
    EXPECT_TRUE(Throws<InvalidStatementError>(
        [&] { client_->connection.WaitUntilFresh(name, 20s); }, "auto_refresh_enabled"));
  }
}

TEST_F(SchedulerTest, WaitingTimesOutInsideAnInterval) {
  Sql("CREATE MATERIALIZED VIEW v"
      "  WITH (auto_refresh_enabled = true, auto_refresh_interval_seconds = 100) AS FROM t;"
      "UPDATE t SET x = 2");
  EXPECT_THROW(client_->connection.WaitUntilFresh("v", 50ms), TimedOutError);
}

}  // namespace
}  // namespace upwell::test
