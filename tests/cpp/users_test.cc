#include "support/database_test.h"

namespace upwell::test {
namespace {

class UsersTest : public DatabaseTest {
 protected:
  Database& database() { return client_->database; }

  static std::string FailureOf(Connection& connection, const std::string& sql) {
    try {
      connection.Execute(sql).AllRows();
    } catch (const Error& error) {
      return error.what();
    }
    ADD_FAILURE() << "It succeeded: " << sql;
    return "";
  }
};

TEST_F(UsersTest, ChecksPasswords) {
  EXPECT_FALSE(database().HasUsers());
  Sql("CREATE USER ana PASSWORD $1", {std::string("it's one")});
  EXPECT_TRUE(database().HasUsers());
  EXPECT_TRUE(database().CheckPassword("ANA", "it's one"));
  EXPECT_FALSE(database().CheckPassword("ana", "It's one"));
  EXPECT_FALSE(database().CheckPassword("ana", ""));
  EXPECT_FALSE(database().CheckPassword("bo", "it's one"));

  PasswordVerifier before = database().VerifierOf("ana");
  OpenAnother().Sql(R"(ALTER USER ana PASSWORD E'back\\slash')");
  EXPECT_NE(database().VerifierOf("ana").salt, before.salt);
  EXPECT_TRUE(database().CheckPassword("ana", R"(back\slash)"));
  EXPECT_FALSE(database().CheckPassword("ana", "it's one"));
}

// The salt and the password are those of the example in RFC 7677.
TEST_F(UsersTest, TakesAVerifierForAPassword) {
  Sql("CREATE USER ana PASSWORD 'SCRAM-SHA-256$4096:W22ZaJ0SNY7soEsUEjb6gQ==$"
      "WG5d8oPm3OtcPnkdi4Uo7BkeZkBFzpcXkuLmtbsT4qY=:wfPLwcE6nTWhTAmQ7tl2KeoiWGPlZqQxSrmfPwDl2dU='");
  EXPECT_TRUE(database().CheckPassword("ana", "pencil"));
}

TEST_F(UsersTest, AnUnknownNameHasASteadyVerifier) {
  Sql("CREATE USER ana PASSWORD 'one'");
  PasswordVerifier decoy = database().VerifierOf("bo");
  Reopen();
  EXPECT_EQ(database().VerifierOf("BO"), decoy);
  EXPECT_NE(database().VerifierOf("cy").salt, decoy.salt);
  EXPECT_EQ(decoy.salt.size(), database().VerifierOf("ana").salt.size());
  EXPECT_EQ(decoy.iterations, database().VerifierOf("ana").iterations);
  EXPECT_TRUE(Throws<PermissionDeniedError>([&] { database().Connect({"bo"}); }, "permission"));
  EXPECT_TRUE(Throws<PermissionDeniedError>([&] { database().Connect({""}); }, "permission"));
}

TEST_F(UsersTest, NoErrorOrFileHoldsAPassword) {
  Sql("CREATE USER ana PASSWORD 'hunter2'");
  for (const char* sql :
       {"CREATE USER ana PASSWORD 'hunter2'", "CREATE USER bo PASSWORD 'hunter2' SUPERUSER",
        "CREATE USER bo PASSWORD hunter2", "CREATE USER bo PASSWORD 'hunter2",
        "CREATE USER bo 'hunter2'", "CREATE ROLE bo PASSWORD 'hunter2'",
        "CRATE USER bo PASSWORD 'hunter2'", "ALTER USER bo PASSWORD 'hunter2'",
        "EXPLAIN ALTER USER ana PASSWORD 'hunter2'"}) {
    EXPECT_FALSE(ContainsIgnoringCase(FailureOf(client_->connection, sql), "hunter2")) << sql;
  }
  for (const std::filesystem::path& file : FilesUnder(directory_)) {
    EXPECT_EQ(ReadFile(file).find("hunter2"), std::string::npos) << file;
  }
}

TEST_F(UsersTest, ErrorsSuggestNothingHidden) {
  Sql("CREATE USER ana PASSWORD 'one'; CREATE TABLE payroll (salary INTEGER)");
  Connection ana = database().Connect({"ana"});
  EXPECT_TRUE(ContainsIgnoringCase(FailureOf(client_->connection, "FROM payrol"), "payroll"));
  EXPECT_FALSE(ContainsIgnoringCase(FailureOf(ana, "FROM payrol"), "payroll"));
  EXPECT_FALSE(ContainsIgnoringCase(FailureOf(ana, "SELECT salar FROM payroll"), "salary"));
  Sql("ATTACH ':memory:' AS other; CREATE TABLE other.bonuses (amount INTEGER)");
  EXPECT_FALSE(ContainsIgnoringCase(FailureOf(ana, "FROM other.bonuse"), "bonuses"));
  EXPECT_FALSE(ContainsIgnoringCase(FailureOf(ana, "SELECT amoun FROM other.bonuses"), "amount"));
}

TEST_F(UsersTest, ASessionFollowsAnotherProcess) {
  Sql("CREATE USER Ana PASSWORD 'one'");
  Connection ana = database().Connect({"ana"});
  EXPECT_EQ(ana.CurrentUser()->name, "Ana");
  EXPECT_FALSE(ana.CurrentUser()->is_admin);
  OpenAnother().Sql("ALTER USER ana ADMIN");
  EXPECT_TRUE(ana.CurrentUser()->is_admin);
  OpenAnother().Sql("DROP USER ana");
  EXPECT_FALSE(ana.CurrentUser());
  EXPECT_TRUE(client_->connection.CurrentUser()->is_admin);
}

TEST_F(UsersTest, CallsNeedWhatStatementsDo) {
  Sql("CREATE USER ana PASSWORD 'one'; CREATE MATERIALIZED VIEW m AS SELECT 1 AS x;"
      "CREATE TABLE t (x INTEGER); GRANT OWNER ON TABLE t TO ana");
  Connection ana = database().Connect({"ana"});
  std::string file = scratch_.path() / "t.arrow";
  auto is_refused = [](auto call) { return Throws<PermissionDeniedError>(call, "permission"); };
  EXPECT_TRUE(is_refused([&] { ana.Export("t", file); }));
  client_->connection.Export("t", file);
  EXPECT_TRUE(is_refused([&] { ana.Import("t", {file}); }));
  EXPECT_TRUE(is_refused(
      [&] { ana.CreateFunction({.name = "f", .return_type = "INTEGER", .fingerprint = "1"}); }));
  EXPECT_TRUE(is_refused([&] { ana.DescribeTable("m"); }));
  EXPECT_TRUE(is_refused([&] { ana.Describe("FROM m"); }));
  EXPECT_TRUE(is_refused([&] { ana.GetJob(1); }));
  EXPECT_TRUE(is_refused([&] { ana.WaitForJob(1); }));
  EXPECT_TRUE(is_refused([&] { ana.WaitUntilFresh("m"); }));
  Sql("GRANT READER ON TABLE m TO ana");
  EXPECT_EQ(ana.GetJob(1).table_name, ana.DescribeTable("m").name);
}

}  // namespace
}  // namespace upwell::test
