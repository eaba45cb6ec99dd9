#include "fuzz/targets.h"

#include <chrono>

#include "catalog/sql_connection.h"
#include "derived/view_definition.h"
#include "server/postgres/scram.h"
#include "server/postgres/values.h"
#include "support/files.h"
#include "table/change.h"
#include "table/delta.h"
#include "upwell/postgres.h"
#include "upwell/upwell.h"

namespace upwell::test {
namespace {

using namespace std::string_literals;
namespace wire = server::postgres;

void Fill(const std::filesystem::path& directory) {
  Database(directory, {.scheduler = false}).Connect().Execute(R"(
      CREATE TABLE t AS SELECT i AS k, [i::VARCHAR] AS tags FROM range(9000) r(i);
      ALTER TABLE t ADD COLUMN c AS k + 1; REFRESH COLUMN c ON t WHERE k < 9;
      CREATE MATERIALIZED VIEW v AS SELECT sum(k) FROM t;
      UPDATE t SET k = 0 WHERE k = 5; DELETE FROM t WHERE k % 999 = 1;
      CREATE USER ana PASSWORD 'long enough a password'; GRANT OWNER ON TABLE t TO ana)");
}

// A user who is no admin, on a read-only database, can reach no file and no other host.
FuzzTarget Statements() {
  struct Sandbox {
    ScratchDirectory scratch;
    std::optional<Database> database;
  };
  auto sandbox = std::make_shared<Sandbox>();
  Fill(sandbox->scratch.path());
  sandbox->database.emplace(
      sandbox->scratch.path(),
      Options{.scheduler = false, .read_only = true, .settings = {{"memory_limit", "256MB"}}});
  return {
      {"ALTER TABLE t ADD COLUMN (a, b) AS f(k) WITH (auto_refresh_interval_seconds = 1.5)",
       "ALTER TABLE t ALTER COLUMN c SET auto_refresh_enabled = $1",
       "ALTER TABLE home.main.\"t\" CREATE TAG 'x' AT VERSION 2; RESTORE TABLE t TO VERSION 'x'",
       "CREATE OR REPLACE MATERIALIZED VIEW w WITH (refresh_mode = 'full') AS FROM t /* c */",
       "EXPLAIN REFRESH COLUMN c ON t WHERE k > 1 WITH (force = true) -- c",
       "REFRESH MATERIALIZED VIEW v WITH (cascade = true)", "OPTIMIZE TABLE t ORDER BY k DESC, c",
       "VACUUM t RETAIN 2 HOURS", "SHOW JOBS FOR TABLE t", "CANCEL JOB 1",
       "ALTER SYSTEM SET threads = ?", "GRANT READER ON COLLECTION home.main TO ana",
       "ALTER USER ana PASSWORD $$x$$", "UPDATE OR IGNORE t, u SET k = 1 LIMIT 1",
       "BEGIN; SAVEPOINT s; ROLLBACK TO s",
       "DECLARE c CURSOR WITH HOLD FOR SELECT 't'::regclass; FETCH 2 FROM c; SET LOCAL x TO 1",
       "FROM pg_catalog.pg_class WHERE oid = ANY($1) AND relname OPERATOR(pg_catalog.~) 'a'"},
      [sandbox](std::string_view sql) {
        Connection connection = sandbox->database.value().Connect({.user = "ana"});
        auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);
        connection.SetProgressHandler(
            [=](const Progress&) { return std::chrono::steady_clock::now() < deadline; });
        TranslatePostgres(sql);
        connection.Execute(sql);
      }};
}

// The first byte says which kind of record follows.
FuzzTarget Records() {
  ScratchDirectory scratch;
  Fill(scratch.path());
  FuzzTarget target;
  std::unique_ptr<SqlConnection> catalog = OpenSqlite(scratch.path() / "catalog.sqlite", true);
  for (const char* query : {"SELECT 'd', delta FROM commits", "SELECT 'c', change FROM commits",
                            "SELECT 'o', record FROM objects"}) {
    catalog->Run(query, {}, [&](const SqlRow& row) {
      std::string kind;
      std::string record;
      row.Into(kind, record);
      target.seeds.push_back(kind + record);
    });
  }
  Snapshot base;
  ApplyDelta(std::string_view(target.seeds.front()).substr(1), base);
  target.parse = [base](std::string_view bytes) {
    std::string_view record = bytes.substr(bytes.empty() ? 0 : 1);
    if (bytes.starts_with('c')) {
      FromBytes<Change>(record);
    } else if (bytes.starts_with('o')) {
      ViewDefinition::Of(FromBytes<Object>(record));
    } else {
      FilesIn(record);
      Snapshot snapshot = base;
      ApplyDelta(record, snapshot);
    }
  };
  return target;
}

// The first byte is a message's type, or stands for a greeting, a login or a parameter of some OID.
FuzzTarget Wire() {
  return {{"0\0\3\0\0user\0ana\0options\0-c a=b\0\0"s, "0\4\xd2\x16\x2e\0\0\0\1\0\0\0\2"s,
           "1SCRAM-SHA-256\0\0\0\0\x0bn,,n=,r=abc"s, "2c=biws,r=abc,p=AAAA"s, "QSELECT 1\0"s,
           "Ps\0SELECT $1\0\0\1\0\0\0\x17"s, "Bp\0s\0\0\1\0\1\0\1\0\0\0\4\0\0\0\7\0\0"s, "DSs\0"s,
           "Ep\0\0\0\0\5"s, "t\3\xf1{{\"a\\\"\",NULL},{b,c}}"s, "t\0\x11\\x00ff"s, "t\6\xa4-1.5e3"s,
           "b\6\xa4\0\2\0\0\0\0\0\2\0\1\x13\x88"s, "b\4\xa2\0\0\0\0\0\0\0\1\0\0\0\2\0\0\0\3"s,
           "b\4\xa0\0\0\0\0\0\0\0\1"s,
           "b\3\xef\0\0\0\1\0\0\0\0\0\0\0\x17\0\0\0\1\0\0\0\1\0\0\0\4\0\0\0\7"s},
          [](std::string_view bytes) {
            if (bytes.size() < 3) return;
            std::string_view body = bytes.substr(1);
            wire::Scram scram({"salt", 1, std::string(32, 'k'), std::string(32, 'k')}, "");
            auto type = PostgresType::ForOid(static_cast<uint8_t>(body[0]) * 256U +
                                             static_cast<uint8_t>(body[1]));
            if (bytes[0] == '0') {
              wire::ParseGreeting(body);
            } else if (bytes[0] == '1') {
              scram.Challenge(wire::ParseSaslStart(body));
            } else if (bytes[0] == '2') {
              scram.Challenge({"SCRAM-SHA-256", "n,,n=,r=abc"});
              scram.Verify(body);
            } else if (type && (bytes[0] == 't' || bytes[0] == 'b')) {
              (bytes[0] == 't' ? wire::ReadText : wire::ReadBinary)(body.substr(2), *type);
            } else {
              wire::ParseRequest(bytes[0], body);
            }
          }};
}

}  // namespace

const std::map<std::string, FuzzTarget (*)()>& FuzzTargets() {
  static const std::map<std::string, FuzzTarget (*)()> kTargets = {
      {"statements", Statements}, {"records", Records}, {"wire", Wire}};
  return kTargets;
}

}  // namespace upwell::test
