// Every kind of commit, with the disk failing or the power going at each of its system calls.
// A seeded sample of the calls is tried, or all of them if UPWELL_SOAK is set.

#include <algorithm>
#include <numeric>
#include <random>

#include "support/database_test.h"
#include "sweep/disk.h"

namespace upwell::test {
namespace {

constexpr size_t kSampleSize = 3;

constexpr const char* kTables = R"(
    CREATE TABLE t AS SELECT i AS k, hash(i) % 1000 AS x FROM range(5000) r(i);
    ALTER TABLE t ADD COLUMN y AS x + 1; REFRESH COLUMN y ON t;
    CREATE TABLE small AS SELECT 1 AS n;
    CREATE MATERIALIZED VIEW v AS SELECT max(n) AS most FROM (SELECT k % 3000, sum(x) AS n FROM t GROUP BY ALL);
    UPDATE t SET x = x + 1 WHERE k > 100;)";

struct Kind {
  const char* name;
  const char* sql;
  const char* preparation = "SELECT 1";
  // Otherwise the faults begin with the opening: of no database, or of one whose process was
  // killed.
  enum Start : uint8_t { kOpen, kNew, kKilled } start = kOpen;
};

const std::vector<Kind>& Kinds() {
  static const std::vector<Kind> kKinds = {
      {"NewDatabase", "CREATE TABLE first AS FROM range(5000)", "", Kind::kNew},
      {"Recovery", "DELETE FROM small", "INSERT INTO small VALUES (2)", Kind::kKilled},
      {"Create", "CREATE TABLE u AS SELECT k, x FROM t"},
      {"Replace", "CREATE OR REPLACE TABLE small AS FROM range(5000)"},
      {"Drop", "DROP TABLE small"},
      {"InlinedInsert", "INSERT INTO small VALUES (2)"},
      {"Insert", "INSERT INTO t SELECT k + 5000, x FROM t"},
      {"UpdateOfCells", "UPDATE t SET x = hash(x)"},
      {"UpdateOfRows", "UPDATE t SET x = hash(x) WHERE k > 9",
       "ALTER TABLE t SET update_mode = 'rows'"},
      {"Delete", "DELETE FROM t WHERE k % 3 = 0"},
      {"Merge",
       "MERGE INTO t USING range(0, 20000, 2) s(k) USING (k) WHEN MATCHED THEN UPDATE SET x = 0 "
       "WHEN NOT MATCHED THEN INSERT VALUES (s.k, 1)"},
      {"Transaction", "BEGIN; UPDATE t SET x = 5; INSERT INTO small FROM range(9000); COMMIT"},
      {"Folding", "INSERT INTO small FROM range(2000)",
       "INSERT INTO small FROM range(2000); INSERT INTO small FROM range(2000); INSERT INTO small "
       "FROM range(2000); "
       "INSERT INTO small FROM range(2000); INSERT INTO small FROM range(2000); INSERT INTO small "
       "FROM range(2000); INSERT INTO small FROM range(2000)"},
      {"Alter", "ALTER TABLE t ADD COLUMN z INTEGER DEFAULT 7"},
      {"Tag", "ALTER TABLE t CREATE TAG kept"},
      {"Setting", "ALTER SYSTEM SET history.retain_seconds = 5"},
      {"User", "CREATE USER ana PASSWORD 'long enough a password'"},
      {"Restore", "RESTORE TABLE t TO VERSION 3"},
      {"ColumnRefresh", "REFRESH COLUMN y ON t"},
      {"NewView", "CREATE MATERIALIZED VIEW w AS SELECT k, x FROM t"},
      {"FullViewRefresh", "REFRESH MATERIALIZED VIEW v WITH (full = true)"},
      {"IncrementalViewRefresh", "REFRESH MATERIALIZED VIEW v",
       "REFRESH MATERIALIZED VIEW v; UPDATE t SET x = 99999 WHERE k = 7"},
      {"Optimize", "OPTIMIZE TABLE t ORDER BY x, k"},
      {"Vacuum", "VACUUM RETAIN 0 SECONDS",
       "CREATE TABLE gone AS SELECT k FROM t; DROP TABLE gone"},
      {"Maintenance", "CALL run_due()",
       "ALTER SYSTEM SET history.retain_seconds = 0; ALTER SYSTEM SET "
       "job_registry.archive_after_seconds = 0"},
  };
  return kKinds;
}

// All that users can see, apart from history.
std::string Contents(Client& client) {
  std::string contents = client.Sql("FROM upwell.tags") +
                         client.Sql("SELECT name FROM upwell.users ORDER BY ALL") +
                         client.Sql("SELECT value FROM upwell.settings ORDER BY name");
  Result tables = client.connection.Execute("SHOW TABLES");
  for (const std::string& table : ReadLines(tables)) {
    contents +=
        "\n" + table + ": " + client.Sql("SELECT count(*), sum(hash(r)) FROM " + table + " r");
  }
  return contents;
}

std::vector<int64_t> Sample(int64_t count, const std::string& seed) {
  std::vector<int64_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  if (std::getenv("UPWELL_SOAK") != nullptr) return numbers;  // NOLINT(concurrency-mt-unsafe)
  std::seed_seq sequence(seed.begin(), seed.end());
  std::shuffle(numbers.begin(), numbers.end(), std::mt19937(sequence));
  numbers.resize(std::min(numbers.size(), kSampleSize));
  return numbers;
}

class Sweep : public testing::TestWithParam<Kind> {
 protected:
  enum class Outcome : uint8_t { kAcknowledged, kRefused, kUnknown };

  Sweep() {
    options_.scheduler = false;
    options_.settings = {{"threads", "1"}};
    WriteImage(root_, {});
    if (GetParam().start != Kind::kNew) {
      Open().Sql(std::string(kTables) + GetParam().preparation);
      if (GetParam().start != Kind::kKilled) client_.reset();
      start_ = ReadImage(root_);
    }
    before_ = Contents(Open());
    client_->Sql(GetParam().sql);
    after_ = Contents(*client_);
  }

  Client& Open() { return client_.emplace(root_ / "database", options_); }

  void Reset() {
    client_.reset();
    WriteImage(root_, start_);
    if (GetParam().start == Kind::kOpen) Open();
  }

  Outcome Attempt() {
    try {
      (client_ ? *client_ : Open()).Sql(GetParam().sql);
      return Outcome::kAcknowledged;
    } catch (const CommitUnknownError&) {
      return Outcome::kUnknown;
    } catch (const StorageError&) {
      return Outcome::kRefused;
    } catch (const JobFailedError&) {
      return Outcome::kUnknown;  // Its record tells, or would if it could be written.
    }
  }

  void ExpectSound(Client& client, Outcome outcome) {
    std::string contents = Contents(client);
    if (outcome == Outcome::kUnknown && contents == before_) outcome = Outcome::kRefused;
    EXPECT_EQ(contents, outcome == Outcome::kRefused ? before_ : after_);
    EXPECT_EQ(client.database.Verify(), Lines{});
  }

  // The statement can be run again if it was lost, and other writes work too.
  void ExpectWritable(Client& client) {
    if (Contents(client) == before_) client.Sql(GetParam().sql);
    EXPECT_EQ(Contents(client), after_);
    EXPECT_EQ(client.Sql("CREATE TABLE next AS FROM range(5000)"), "5000");
  }

  void SweepFaults(const std::string& name,
                   const std::function<int(Disk::Call, int64_t, int64_t)>& fault) {
    Reset();
    int64_t calls = 0;
    {
      Disk disk(root_, [](Disk::Call, int64_t) { return 0; });
      ASSERT_EQ(Attempt(), Outcome::kAcknowledged);
      calls = disk.calls();
    }
    ASSERT_GT(calls, 0);
    std::vector<int64_t> sample = Sample(calls, name + GetParam().name);
    for (int64_t first : sample) {
      SCOPED_TRACE("at call " + std::to_string(first));
      // Half the time the process carries on once the disk is back, and else it has to close first.
      for (bool carries_on : {true, false}) {
        Reset();
        std::optional<Disk> disk(std::in_place, root_, [&](Disk::Call call, int64_t number) {
          return fault(call, number, first);
        });
        Outcome outcome = Attempt();
        if (!carries_on) client_.reset();
        disk.reset();
        Client& client = client_ ? *client_ : Open();
        if (client.connection.InTransaction()) client.Sql("ROLLBACK");
        ExpectSound(client, outcome);
        ExpectWritable(client);
      }
    }
    RecordProperty("trials", static_cast<int>(sample.size() * 2));
  }

  ScratchDirectory scratch_;
  std::filesystem::path root_ = scratch_.path() / "disk";
  Options options_;
  std::optional<Client> client_;
  Image start_;
  std::string before_;
  std::string after_;
};

TEST_P(Sweep, OneCallFails) {
  SweepFaults("once",
              [](Disk::Call, int64_t number, int64_t first) { return number == first ? EIO : 0; });
}

TEST_P(Sweep, EveryCallFailsFromOneOn) {
  SweepFaults("lasting",
              [](Disk::Call, int64_t number, int64_t first) { return number >= first ? EIO : 0; });
}

TEST_P(Sweep, TheDiskFills) {
  SweepFaults("full", [](Disk::Call call, int64_t number, int64_t first) {
    return number >= first && (call == Disk::Call::kWrite || call == Disk::Call::kCreate) ? ENOSPC
                                                                                          : 0;
  });
}

// At each call, the disk keeps either what was synced or all that was written.
TEST_P(Sweep, ThePowerGoes) {
  Reset();
  std::vector<std::pair<Image, Outcome>> synced;
  std::vector<std::pair<Image, Outcome>> written;
  Outcome outcome = Outcome::kUnknown;
  std::optional<Disk> disk;
  auto look = [&](Disk::Call, int64_t) {
    for (auto [images, image] :
         {std::pair(&synced, disk->Durable()), std::pair(&written, ReadImage(root_))}) {
      if (images->empty() || images->back() != std::pair(image, outcome))
        images->emplace_back(image, outcome);
    }
    return 0;
  };
  disk.emplace(root_, look);
  ASSERT_EQ(outcome = Attempt(), Outcome::kAcknowledged);
  look(Disk::Call::kRead, 0);
  client_.reset();
  look(Disk::Call::kRead, 0);
  disk.reset();

  for (int64_t number : Sample(std::ssize(written), GetParam().name))
    synced.push_back(written[number]);
  for (size_t number = 0; const auto& [image, expected] : synced) {
    SCOPED_TRACE("image " + std::to_string(number++));
    client_.reset();
    WriteImage(root_, image);
    ExpectSound(Open(), expected);
    ExpectWritable(*client_);
  }
  RecordProperty("trials", static_cast<int>(synced.size()));
}

INSTANTIATE_TEST_SUITE_P(Commit, Sweep, testing::ValuesIn(Kinds()),
                         [](const testing::TestParamInfo<Kind>& kind) { return kind.param.name; });

}  // namespace
}  // namespace upwell::test
