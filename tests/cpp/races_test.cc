// Seeded interleavings of the commits that are re-addressed instead of refused: a job is held
// before its commit while writes, which other jobs overtake in their turn, go past it.

#include <random>

#include "support/database_test.h"

namespace upwell::test {
namespace {

class RacesTest : public DatabaseTest, public testing::WithParamInterface<int> {
 protected:
  RacesTest() {
    // The twin gets the same writes and nothing else.
    OnBoth(*client_,
           "CREATE TABLE {} AS SELECT i AS k, i AS x, i AS y, 0 AS n FROM range(12000) r(i)");
    Sql("ALTER TABLE t ADD COLUMN a AS hash(x); ALTER TABLE t ADD COLUMN b AS hash(a, y)");
  }
  ~RacesTest() override { files_->Release(); }

  std::string Pick(const Lines& choices) { return choices[random_() % choices.size()]; }

  std::string Condition() {
    return "k % " + Pick({"3", "7", "101", "5003"}) + " = " + Pick({"0", "1", "2"});
  }

  std::string Write() {
    return Pick({"UPDATE {} SET x = x + 1", "UPDATE {} SET x = x + k % 2, y = y + 1",
                 "UPDATE {} SET y = y + 1", "UPDATE {} SET n = n + 1, x = x", "DELETE FROM {}",
                 "INSERT INTO {} (k, x, y, n) SELECT k, y, x, n + 1 FROM {}"}) +
           " WHERE " + Condition();
  }

  std::string Maintenance() {
    return Pick({"REFRESH COLUMN a ON t", "REFRESH COLUMN b ON t",
                 "REFRESH COLUMN b ON t WHERE " + Condition(), "OPTIMIZE TABLE t",
                 "OPTIMIZE TABLE t ORDER BY k DESC", "VACUUM t RETAIN 0 SECONDS"});
  }

  void Run(Client& client, const std::string& sql) {
    history_.push_back(sql);
    client.Sql(sql);
  }

  void OnBoth(Client& client, const std::string& sql) {
    Run(client, ReplaceAll(sql, "{}", "t"));
    client.Sql(ReplaceAll(sql, "{}", "twin"));
  }

  std::mt19937 random_{static_cast<unsigned>(GetParam())};
  Lines history_;
};

INSTANTIATE_TEST_SUITE_P(Seeds, RacesTest, testing::Range(0, 6));

TEST_P(RacesTest, NoWriteIsLostAndNoCellIsWrong) {
  Client writer = OpenAnother();
  Client maintainer = OpenAnother();
  for (int round = 0; round < 6; ++round) {
    Run(maintainer, Maintenance());
    // Both write files whatever the state, so they reach the gate.
    std::string held = Pick({"OPTIMIZE TABLE t ORDER BY x", "OPTIMIZE TABLE t ORDER BY y DESC",
                             "REFRESH COLUMN b ON t WITH (force = true)"});
    OnBoth(writer, "INSERT INTO {} (k, x, y, n) SELECT -i, i, i, 0 FROM range(9000) r(i)");
    bool holds_refresh = held.starts_with("REFRESH");
    history_.push_back("-- held: " + held);
    files_->HoldNextWrite();
    auto running = client_->Start(held);
    ASSERT_TRUE(files_->WaitUntilHeld()) << held;

    for (int step = 0; step < 3; ++step) {
      Run(writer, "ALTER TABLE t SET update_mode = " + Pick({"'rows'", "'cells'"}) + "; BEGIN");
      OnBoth(writer, Write());
      if (random_() % 2 == 0) OnBoth(writer, Write());
      // A second job of the held one's kind would wait for it.
      std::string overtaking = Maintenance();
      if (overtaking.starts_with("REFRESH") != holds_refresh && !overtaking.starts_with("VACUUM")) {
        Run(maintainer, overtaking);
      }
      Run(writer, "COMMIT");
    }
    history_.emplace_back("-- released");
    files_->Release();
    running.get();

    const std::string digest = "SELECT count(*), sum(hash(k, x, y, n)) FROM ";
    ASSERT_EQ(Sql(digest + "t"), Sql(digest + "twin")) << Join(history_);
    ASSERT_EQ(Sql("SELECT count(*) FROM t WHERE a <> hash(x) OR b <> hash(hash(x), y)"
                  "  OR (b IS NOT NULL AND a IS NULL)"),
              "0")
        << Join(history_);
  }
  Sql("REFRESH COLUMN b ON t");
  EXPECT_EQ(Sql("SELECT count(*) FROM t WHERE b IS DISTINCT FROM hash(hash(x), y)"), "0");
  EXPECT_EQ(client_->database.Verify(), Lines{});
}

}  // namespace
}  // namespace upwell::test
