// What VACUUM erases from the directory, and what it spares.

#include "support/database_test.h"

namespace upwell::test {
namespace {

namespace fs = std::filesystem;

// It does not compress, and sorts after all other values, so it gets into bounds too.
constexpr const char* kSecret = "zQ7#kW2!vXp9&Lm4";

class VacuumTest : public DatabaseTest {
 protected:
  void CreatePeople(int rows) {
    Sql("CREATE TABLE people AS SELECT i AS k, CASE i WHEN 3 THEN " + QuoteText(kSecret) +
        " ELSE i::VARCHAR END AS name FROM range(" + std::to_string(rows) + ") r(i)");
  }

  // Bounds may be cut short, so it looks for the first half.
  Lines FilesWithSecret() {
    Lines found;
    for (const fs::path& file : FilesUnder(directory_)) {
      if (ReadFile(file).find(kSecret, 0, 8) != std::string::npos) found.push_back(file);
    }
    return found;
  }

  void ExpectErased(const std::string& sql) {
    ASSERT_NE(FilesWithSecret(), Lines{});
    Sql(sql + "; VACUUM RETAIN 0 SECONDS");
    EXPECT_EQ(FilesWithSecret(), Lines{});
    Reopen();
    EXPECT_EQ(client_->database.Verify(), Lines{});
  }
};

// Takes the table's size: small enough to be inlined in the catalog, or not.
class ErasureTest : public VacuumTest, public testing::WithParamInterface<int> {
 protected:
  ErasureTest() { CreatePeople(GetParam()); }
};

INSTANTIATE_TEST_SUITE_P(Rows, ErasureTest, testing::Values(10, 50000),
                         testing::PrintToStringParamName());

TEST_P(ErasureTest, DeletedRow) {
  ExpectErased("DELETE FROM people WHERE k = 3");
  EXPECT_EQ(Number("SELECT count(*) FROM people"), GetParam() - 1);
}

TEST_P(ErasureTest, OverwrittenCell) {
  ExpectErased(
      "ALTER TABLE people SET update_mode = 'cells'; UPDATE people SET name = '' WHERE k = 3");
}

TEST_P(ErasureTest, OverwrittenRow) {
  ExpectErased(
      "ALTER TABLE people SET update_mode = 'rows'; UPDATE people SET name = '' WHERE k = 3");
}

TEST_P(ErasureTest, DroppedColumn) { ExpectErased("ALTER TABLE people DROP COLUMN name"); }

TEST_P(ErasureTest, DroppedTable) { ExpectErased("DROP TABLE people"); }

TEST_P(ErasureTest, ReplacedTable) { ExpectErased("CREATE OR REPLACE TABLE people (k INTEGER)"); }

TEST_P(ErasureTest, PendingCellsAndErrorRecords) {
  Sql("ALTER TABLE people ADD COLUMN echo AS name || '!'; REFRESH COLUMN echo ON people;"
      "ALTER TABLE people ADD COLUMN n AS name::INTEGER; REFRESH COLUMN n ON people");
  ExpectErased("UPDATE people SET name = '3' WHERE k = 3");
}

TEST_P(ErasureTest, TheErrorOfAFailedJob) {
  Sql("CREATE MATERIALIZED VIEW v AS SELECT name::INTEGER AS n FROM people WHERE k < 0;"
      "UPDATE people SET k = -3 WHERE k = 3");
  EXPECT_TRUE(Throws<Error>([&] { Sql("REFRESH MATERIALIZED VIEW v"); }, kSecret));
  ExpectErased("DELETE FROM people WHERE k = -3");
}

TEST_P(ErasureTest, ARefreshedView) {
  Sql("CREATE MATERIALIZED VIEW v AS FROM people");
  ExpectErased("DELETE FROM people WHERE k = 3; REFRESH MATERIALIZED VIEW v");
}

TEST_P(ErasureTest, ATagHoldsTheValueUntilItIsDropped) {
  Sql("ALTER TABLE people CREATE TAG audit; DELETE FROM people WHERE k = 3;"
      "VACUUM RETAIN 0 SECONDS");
  Reopen();
  EXPECT_EQ(Sql("SELECT name FROM people AT (VERSION => 'audit') WHERE k = 3"), kSecret);
  ExpectErased("ALTER TABLE people DROP TAG audit");
}

TEST_P(ErasureTest, AReaderIsSparedAndReported) {
  Client reader = OpenAnother();
  reader.Sql("BEGIN; SELECT count(*) FROM people");
  Sql("DELETE FROM people WHERE k = 3");
  Result vacuum = client_->connection.Execute("VACUUM RETAIN 0 SECONDS");
  std::string report = Join(ReadLines(vacuum)) + Join(vacuum.notices());
  EXPECT_TRUE(ContainsIgnoringCase(report, "reader")) << report;
  EXPECT_EQ(reader.Sql("SELECT name FROM people WHERE k = 3"), kSecret);
  reader.Sql("COMMIT");
  ExpectErased("SELECT 1");
}

TEST_F(VacuumTest, SparesAResultThatIsStillBeingRead) {
  CreatePeople(1500000);
  Client reader = OpenAnother();
  Result result = reader.connection.Execute("FROM people");
  size_t rows = result.NextRows().size();
  Sql("DROP TABLE people; VACUUM RETAIN 0 SECONDS");
  while (size_t more = result.NextRows().size()) rows += more;
  EXPECT_EQ(rows, 1500000U);
}

TEST_F(VacuumTest, SparesWritesInFlight) {
  CreatePeople(10);
  for (const char* write : {"INSERT INTO people SELECT i, md5(i::VARCHAR) FROM range(50000) r(i)",
                            "CREATE TABLE copied AS FROM people"}) {
    files_->HoldNextWrite();
    auto running = client_->Start(write);
    ASSERT_TRUE(files_->WaitUntilHeld());
    clock_->Advance(std::chrono::days(30));
    OpenAnother().Sql("VACUUM RETAIN 0 SECONDS");
    files_->Release();
    running.get();
  }
  Reopen();
  EXPECT_EQ(Sql("SELECT count(DISTINCT name) FROM copied"), "50010");
  EXPECT_EQ(client_->database.Verify(), Lines{});
}

TEST_F(VacuumTest, SparesFilesThatAreNotOurs) {
  CreatePeople(50000);
  fs::path ours = FilesUnder(data_).front();
  std::vector<fs::path> foreign = {directory_ / "notes.txt", data_ / "export.parquet",
                                   ours.parent_path() / "mine.parquet", ours.string() + ".bak"};
  for (const fs::path& file : foreign) fs::copy_file(ours, file);
  Sql("DROP TABLE people; VACUUM RETAIN 0 SECONDS");
  EXPECT_FALSE(fs::exists(ours));
  for (const fs::path& file : foreign) EXPECT_TRUE(fs::exists(file)) << file;
}

}  // namespace
}  // namespace upwell::test
