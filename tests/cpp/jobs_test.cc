// Jobs held just before their commit, while something else happens.

#include "support/database_test.h"

namespace upwell::test {
namespace {

using namespace std::chrono_literals;

class JobsTest : public DatabaseTest {
 protected:
  JobsTest() {
    Sql("ALTER SYSTEM SET column_refresh.enabled = true;"
        "ALTER SYSTEM SET maintenance.enabled = false;"
        "CREATE TABLE t AS SELECT i AS k, i AS x, 0 AS other FROM range(50000) r(i);"
        "ALTER TABLE t ADD COLUMN h AS hash(x)");
  }
  ~JobsTest() override { files_->Release(); }

  std::future<std::string> StartAndHold(const std::string& sql) {
    files_->HoldNextWrite();
    auto running = client_->Start(sql);
    EXPECT_TRUE(files_->WaitUntilHeld());
    return running;
  }

  // Commits `meanwhile` from another process between the work of `held` and its commit.
  void Race(const std::string& held, const std::string& meanwhile) {
    auto running = StartAndHold(held);
    OpenAnother().Sql(meanwhile);
    files_->Release();
    running.get();
    EXPECT_EQ(client_->database.Verify(), Lines{});
  }

  // The number of right cells, and of wrong ones.
  std::string Cells() {
    return Sql("SELECT count(*) FILTER (h = hash(x)), count(*) FILTER (h <> hash(x)) FROM t");
  }
};

TEST_F(JobsTest, ARefreshDropsOnlyTheCellsWhoseInputsChanged) {
  Race("REFRESH COLUMN h ON t",
       "UPDATE t SET x = -1 WHERE k = 1; DELETE FROM t WHERE k = 2;"
       "ALTER TABLE t SET update_mode = 'rows'; UPDATE t SET other = 1 WHERE k BETWEEN 3 AND 9;"
       "UPDATE t SET x = -1 WHERE k = 3");
  EXPECT_EQ(Cells(), "49997\t0");
}

TEST_F(JobsTest, ARefreshFollowsItsRowsThroughOptimizeAndRenames) {
  Race("REFRESH COLUMN h ON t",
       "DELETE FROM t WHERE k % 5 = 0; UPDATE t SET x = -1 WHERE k = 1;"
       "OPTIMIZE TABLE t ORDER BY k DESC; VACUUM t RETAIN 0 SECONDS;"
       "ALTER TABLE t RENAME TO u; CREATE VIEW t AS FROM u");
  EXPECT_EQ(Cells(), "39999\t0");
}

TEST_F(JobsTest, ARefreshDoesNotFillANewColumnOfTheSameName) {
  auto running = StartAndHold("REFRESH COLUMN h ON t");
  OpenAnother().Sql("ALTER TABLE t DROP COLUMN h; ALTER TABLE t ADD COLUMN h AS hash(x + 1)");
  files_->Release();
  running.wait();
  EXPECT_EQ(Sql("SELECT count(h) FROM t"), "0");
  EXPECT_EQ(client_->database.Verify(), Lines{});
}

TEST_F(JobsTest, ARefreshDropsCellsWhoseInputsWereRestored) {
  Sql("UPDATE t SET x = -1 WHERE k < 10");
  Race("REFRESH COLUMN h ON t", "RESTORE TABLE t TO VERSION 2");
  EXPECT_EQ(Sql("SELECT count(*) FROM t WHERE h <> hash(x)"), "0");
}

TEST_F(JobsTest, OptimizeKeepsItsWorkAndTheWritesThatBeatIt) {
  Sql("DELETE FROM t WHERE k % 2 = 0");
  Race("OPTIMIZE TABLE t",
       "REFRESH COLUMN h ON t; UPDATE t SET x = -1 WHERE k = 1; DELETE FROM t WHERE k = 3;"
       "INSERT INTO t VALUES (-1, -1, 0); ALTER TABLE t ADD COLUMN late INTEGER DEFAULT 1;"
       "ALTER TABLE t SET update_mode = 'rows'; UPDATE t SET late = 2 WHERE k = 5");
  EXPECT_EQ(Sql("SELECT count(*), sum(late), count(*) FILTER (x = -1) FROM t"), "25000\t25001\t2");
  EXPECT_EQ(Cells(), "24998\t0");
  EXPECT_LT(Number("SELECT sum(deleted_rows) FROM upwell.files"), 10);
}

TEST_F(JobsTest, OptimizeDoesNotReviveCellsThatAWriteMadePending) {
  Sql("REFRESH COLUMN h ON t");
  Race("OPTIMIZE TABLE t ORDER BY k DESC",
       "ALTER TABLE t SET update_mode = 'cells'; UPDATE t SET x = -1 WHERE k = 1;"
       "ALTER TABLE t SET update_mode = 'rows'; UPDATE t SET x = -1 WHERE k = 2");
  EXPECT_EQ(Cells(), "49998\t0");
}

TEST_F(JobsTest, OptimizeDoesNotReviveCellsAfterAWriteThatWasItselfOvertaken) {
  Sql("ALTER TABLE t SET update_mode = 'rows'; REFRESH COLUMN h ON t WHERE k < 100");
  auto running = StartAndHold("OPTIMIZE TABLE t ORDER BY k DESC");
  Client writer = OpenAnother();
  writer.Sql("BEGIN; UPDATE t SET x = -1 WHERE k = 1");
  OpenAnother().Sql("REFRESH COLUMN h ON t");
  writer.Sql("COMMIT");
  files_->Release();
  running.get();
  EXPECT_EQ(Cells(), "49999\t0");
}

TEST_F(JobsTest, AViewRecordsTheVersionsThatItRead) {
  Sql("CREATE MATERIALIZED VIEW v AS SELECT md5(x::VARCHAR) AS m FROM t;"
      "DELETE FROM t WHERE k = 0");
  Race("REFRESH MATERIALIZED VIEW v WITH (full = true)", "DELETE FROM t WHERE k = 1");
  EXPECT_EQ(Sql("SELECT is_fresh, (SELECT count(*) FROM v) FROM upwell.freshness"
                "  WHERE column_name IS NULL"),
            "false\t49999");
}

TEST_F(JobsTest, AJobWithALiveLeaseIsNotRunTwice) {
  auto first = StartAndHold("CALL run_due()");
  Client other = OpenAnother();
  EXPECT_EQ(other.Sql("SELECT state FROM upwell.jobs"), "in_progress");
  auto second = other.Start("CALL run_due()");
  second.wait_for(300ms);  // It may pass the job by, or wait for it.
  files_->Release();
  first.get();
  second.get();
  EXPECT_EQ(Sql("SELECT state, rows_done FROM upwell.jobs"), "succeeded\t50000");
}

TEST_F(JobsTest, AnExpiredLeaseIsTakenOverAndItsOldHolderCannotPublish) {
  auto stalled = StartAndHold("CALL run_due()");
  auto later = std::make_shared<FakeClock>();
  later->Advance(1h);
  Client other(directory_, {.scheduler = false, .clock = later});
  other.Sql("CALL run_due()");
  EXPECT_EQ(Cells(), "50000\t0");

  files_->Release();
  stalled.get();
  EXPECT_EQ(Sql("SELECT count(*) FROM upwell.versions WHERE operation = 'refresh'"), "1");
  EXPECT_EQ(Sql("SELECT sum(rows_done), count(*) FILTER (state = 'succeeded') FROM upwell.jobs"),
            "50000\t1");
}

TEST_F(JobsTest, AJobRunsWithoutBeingWaitedFor) {
  files_->HoldNextWrite();
  Result started = client_->connection.Execute("REFRESH COLUMN h ON t WITH (wait = false)");
  Lines names;
  for (const Column& column : started.columns()) names.push_back(column.name);
  EXPECT_EQ(names, (Lines{"job_id", "mode", "rows_done", "rows_failed", "version"}));
  int64_t id = started.AllRows().at(0).at(0).as<int64_t>();
  ASSERT_TRUE(files_->WaitUntilHeld());
  EXPECT_THROW(client_->connection.WaitForJob(id, 10ms), TimedOutError);
  files_->Release();
  EXPECT_EQ(client_->connection.WaitForJob(id, 20s).rows_done, 50000);
}

TEST_F(JobsTest, AJobCanceledFromAnotherProcessPublishesNothingMore) {
  auto running = StartAndHold("REFRESH COLUMN h ON t");
  OpenAnother().Sql("CANCEL JOB " + Sql("SELECT job_id FROM upwell.jobs"));
  files_->Release();
  EXPECT_TRUE(Throws<JobFailedError>([&] { running.get(); }, "cancel"));
  EXPECT_EQ(Sql("SELECT state, (SELECT count(h) FROM t) FROM upwell.jobs"), "canceled\t0");
}

TEST_F(JobsTest, ClosingQueuesAnUnfinishedJobForAnyScheduler) {
  Sql("ALTER SYSTEM SET column_refresh.enabled = false");
  Reopen();
  files_->HoldNextRead();
  int64_t id = Number("REFRESH COLUMN h ON t WITH (wait = false)");
  ASSERT_TRUE(files_->WaitUntilHeld());
  auto closing = std::async(std::launch::async, [&] { client_->database.Close(); });
  closing.wait_for(300ms);  // It cannot return while the job is held.
  files_->Release();
  closing.get();

  Reopen();
  EXPECT_EQ(client_->connection.GetJob(id).state, "queued");
  Sql("CALL run_due()");
  Job job = client_->connection.GetJob(id);
  EXPECT_EQ(job.state, "succeeded");
  EXPECT_EQ(job.rows_done, 50000);
  EXPECT_EQ(Cells(), "50000\t0");
}

}  // namespace
}  // namespace upwell::test
