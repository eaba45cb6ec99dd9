// What a server needs of a session: descriptions, commands, codes and PostgreSQL's transactions.

#include "support/database_test.h"

namespace upwell::test {
namespace {

class ServerSessionTest : public DatabaseTest {
 protected:
  Connection Open() {
    Sql("CREATE USER ana PASSWORD 'one' ADMIN; CREATE TABLE t (id INTEGER NOT NULL, name VARCHAR)");
    return client_->database.Connect({.user = "ana", .postgres = true});
  }

  static std::string Spell(const std::vector<Column>& columns) {
    Lines parts;
    for (const Column& column : columns) parts.push_back(column.name + " " + column.type);
    return Join(parts, ", ");
  }

  std::string Describe(const std::string& sql, const Lines& types = {}) {
    StatementInfo info = session_.Describe(sql, types);
    return info.command + " (" + Join(info.parameter_types, ", ") + ") " + Spell(info.columns);
  }

  std::string CodeOf(const std::string& sql) {
    try {
      session_.Execute(sql).AllRows();
    } catch (const Error& error) {
      return error.sqlstate();
    }
    return "no error";
  }

  Connection session_ = Open();
};

TEST_F(ServerSessionTest, DescribesWithoutRunning) {
  EXPECT_EQ(Describe("SELECT name FROM t WHERE id = $1"), "SELECT (INTEGER) name VARCHAR");
  EXPECT_EQ(Describe("SELECT $1 AS x"), "SELECT () x VARCHAR");
  EXPECT_EQ(Describe("SELECT id + $1 AS x FROM t", {"DOUBLE"}), "SELECT (DOUBLE) x DOUBLE");
  EXPECT_EQ(Describe("SELECT date_part($1, $2) > 0 AS x", {"", "DATE"}),
            "SELECT (, DATE) x BOOLEAN");
  EXPECT_EQ(Describe("INSERT INTO t VALUES (?, ?)"), "INSERT (INTEGER, VARCHAR) ");
  EXPECT_EQ(Describe("UPDATE t SET name = $2 WHERE id = $1"), "UPDATE (INTEGER, VARCHAR) ");
  EXPECT_EQ(Describe("WITH s AS (SELECT 1) DELETE FROM t"), "DELETE () ");
  EXPECT_EQ(Describe("CREATE OR REPLACE TABLE c.u AS SELECT $1, $2"), "CREATE TABLE (, ) ");
  EXPECT_EQ(Describe("ALTER USER ana PASSWORD $1"), "ALTER USER () ");
  EXPECT_EQ(session_.Describe("ALTER USER ana PASSWORD $1").parameter_types.size(), 1);
  EXPECT_EQ(Describe("-- nothing"), " () ");
  EXPECT_TRUE(Throws<InvalidStatementError>(
      [&] { Describe("SELECT nothing FROM t WHERE id = $1"); }, "nothing"));
  EXPECT_EQ(Sql("SELECT count(*), max(version) FROM upwell.versions"), "1\t1");
}

TEST_F(ServerSessionTest, ADescriptionMatchesTheResult) {
  Sql("ALTER TABLE t ADD COLUMN c AS id + 1");
  for (const char* sql :
       {"SHOW JOBS", "SHOW USERS", "SHOW TABLES", "DESCRIBE t", "EXPLAIN FROM t",
        "PRAGMA table_info('t')", "REFRESH COLUMN c ON t", "OPTIMIZE t", "VACUUM t",
        "EXPLAIN REFRESH COLUMN c ON t", "CALL run_due()", "SET TimeZone = 'UTC'",
        "GRANT READER ON TABLE t TO ana", "BEGIN", "COMMIT"}) {
    StatementInfo info = session_.Describe(sql);
    Result result = session_.Execute(sql);
    EXPECT_EQ(Spell(info.columns), Spell(result.columns())) << sql;
    EXPECT_EQ(info.command, result.command()) << sql;
  }
}

TEST_F(ServerSessionTest, NamesCommands) {
  for (auto [sql, command] : {std::pair{"from t", "SELECT"},
                              {"WITH s AS (SELECT 1, 'a') INSERT INTO t FROM s", "INSERT"},
                              {"PREPARE p AS UPDATE t SET id = 2", "PREPARE"},
                              {"EXECUTE p", "UPDATE"},
                              {"TRUNCATE t", "TRUNCATE TABLE"},
                              {"create temp table u (x INTEGER)", "CREATE TABLE"},
                              {"CREATE MATERIALIZED VIEW m AS FROM t", "CREATE MATERIALIZED VIEW"},
                              {"BEGIN", "BEGIN"},
                              {"END", "COMMIT"}}) {
    EXPECT_EQ(session_.Execute(sql).command(), command);
  }
}

TEST_F(ServerSessionTest, GivesPostgresCodes) {
  for (auto [sql, code] : {std::pair{"SELEC 1 2", "42601"},
                           {"REFRESH t", "42601"},
                           {"FROM nothing", "42P01"},
                           {"FROM nowhere.nothing", "42P01"},
                           {"OPTIMIZE nothing", "42P01"},
                           {"FROM changes('nothing', 1)", "42P01"},
                           {"SELECT nothing FROM t", "42703"},
                           {"SELECT t.nothing FROM t", "42703"},
                           {"UPDATE t SET nothing = 1", "42703"},
                           {"INSERT INTO t (nothing) VALUES (1)", "42703"},
                           {"SELECT nothing()", "42883"},
                           {"CREATE TABLE t (x INTEGER)", "42P07"},
                           {"INSERT INTO t VALUES (NULL, 'a')", "23502"},
                           {"SELECT 1 // 0", "22012"},
                           {"SELECT 2147483647 + 1", "22003"},
                           {"SELECT 'a'::INTEGER", "22P02"},
                           {"BEGIN; VACUUM t", "25001"},
                           {"ROLLBACK; BEGIN TRANSACTION READ ONLY; DROP TABLE t", "25006"}}) {
    EXPECT_EQ(CodeOf(sql), code) << sql;
  }
}

TEST_F(ServerSessionTest, AFailedTransactionOnlyEnds) {
  session_.Execute("BEGIN; INSERT INTO t VALUES (1, 'a')");
  EXPECT_EQ(session_.transaction_state(), TransactionState::kOpen);
  EXPECT_EQ(CodeOf("FROM nothing"), "42P01");
  EXPECT_EQ(session_.transaction_state(), TransactionState::kFailed);
  EXPECT_EQ(CodeOf("SELECT 1"), "25P02");
  EXPECT_EQ(session_.Execute("COMMIT").command(), "ROLLBACK");
  EXPECT_EQ(session_.transaction_state(), TransactionState::kIdle);
  EXPECT_EQ(Number("SELECT count(*) FROM t"), 0);
  EXPECT_EQ(session_.Execute("COMMIT").notices().size(), 1);

  session_.Execute("BEGIN; INSERT INTO t VALUES (1, 'a'); SAVEPOINT s; DELETE FROM t");
  session_.FailTransaction();
  EXPECT_EQ(CodeOf("RELEASE s"), "25P02");
  EXPECT_EQ(session_.Execute("ROLLBACK TO s; COMMIT").command(), "COMMIT");
  EXPECT_EQ(Number("SELECT count(*) FROM t"), 1);
}

TEST_F(ServerSessionTest, ABatchLandsWholeOrNotAtAll) {
  session_.BeginBatch();
  session_.Execute("INSERT INTO t VALUES (1, 'a')");
  EXPECT_EQ(CodeOf("INSERT INTO t VALUES (NULL, 'b')"), "23502");
  session_.EndBatch();
  EXPECT_EQ(session_.transaction_state(), TransactionState::kIdle);

  session_.BeginBatch();
  session_.Execute("INSERT INTO t VALUES (2, 'a'); INSERT INTO t VALUES (3, 'a')");
  EXPECT_EQ(Number("SELECT count(*) FROM t"), 0);
  session_.EndBatch();
  EXPECT_EQ(Sql("SELECT count(*), min(id) FROM t"), "2\t2");
}

TEST_F(ServerSessionTest, ABatchGivesWayToOtherTransactions) {
  session_.BeginBatch();
  session_.Execute("INSERT INTO t VALUES (1, 'a'); BEGIN; INSERT INTO t VALUES (2, 'a')");
  session_.EndBatch();
  EXPECT_EQ(session_.transaction_state(), TransactionState::kOpen);
  session_.Execute("ROLLBACK");

  session_.BeginBatch();
  Result result = session_.Execute("INSERT INTO t VALUES (3, 'a'); OPTIMIZE t");
  EXPECT_TRUE(ContainsIgnoringCase(Join(result.notices()), "committed first"));
  session_.Execute("INSERT INTO t VALUES (4, 'a'); ROLLBACK");
  session_.EndBatch();
  EXPECT_EQ(Sql("SELECT id FROM t"), "3");
}

}  // namespace
}  // namespace upwell::test
