// Each type keeps its values exactly, and bounds lose none of them, wherever they are stored.
// The reference is a temporary table, which DuckDB stores itself.

#include "support/database_test.h"

namespace upwell::test {
namespace {

struct Sample {
  std::string name;
  std::string type;
  Lines values;  // As SQL expressions. NULL is added.
};

void PrintTo(const Sample& sample, std::ostream* out) { *out << sample.type; }

const std::vector<Sample> kSamples = {
    {"Boolean", "BOOLEAN", {"true", "false"}},
    {"TinyInt", "TINYINT", {"-128", "127"}},
    {"SmallInt", "SMALLINT", {"-32768", "32767"}},
    {"Integer", "INTEGER", {"-2147483648", "2147483647", "0"}},
    {"BigInt", "BIGINT", {"-9223372036854775808", "9223372036854775807", "9223372036854775806"}},
    {"HugeInt",
     "HUGEINT",
     {"'-170141183460469231731687303715884105728'", "'170141183460469231731687303715884105727'",
      "-1", "18446744073709551616"}},
    {"UTinyInt", "UTINYINT", {"0", "255"}},
    {"USmallInt", "USMALLINT", {"0", "65535"}},
    {"UInteger", "UINTEGER", {"0", "4294967295"}},
    {"UBigInt", "UBIGINT", {"0", "18446744073709551615"}},
    {"UHugeInt", "UHUGEINT", {"0", "'340282366920938463463374607431768211455'"}},
    {"Float", "FLOAT", {"'nan'", "'-0.0'", "0", "'-inf'", "0.1", "1e-45"}},
    {"Double", "DOUBLE", {"'nan'", "'-nan'", "0", "'-0.0'", "'inf'", "-1.7e308", "5e-324"}},
    {"Decimal4", "DECIMAL(4, 1)", {"-999.9", "999.9"}},
    {"Decimal9", "DECIMAL(9, 9)", {"-0.999999999", "0.000000001"}},
    {"Decimal18", "DECIMAL(18, 0)", {"-999999999999999999", "999999999999999999"}},
    {"Decimal38", "DECIMAL(38, 10)", {"'-9999999999999999999999999999.9999999999'", "1.5"}},
    {"Text", "VARCHAR", {"''", "'a' || chr(0) || 'b'", "'a'", "'thirteen byte'", "'🦆 größe'"}},
    {"LongText",
     "VARCHAR",
     {"repeat('x', 300) || 'a'", "repeat('x', 300) || 'b'", "'x' || repeat(chr(1114111), 80)"}},
    {"Blob", "BLOB", {"''", R"('\x00')", R"(repeat('\xFF'::BLOB, 80))", R"('\x80\x00')"}},
    {"Date", "DATE", {"'-infinity'", "'infinity'", "'0044-03-15 (BC)'", "'2026-02-28'"}},
    {"Time", "TIME", {"'00:00:00'", "'24:00:00'", "'12:00:00.000001'"}},
    {"TimeTz", "TIMETZ", {"'00:00:00+15:59'", "'12:00:00-08'", "'13:00:00+01'", "'12:00:00+00'"}},
    {"Timestamp", "TIMESTAMP", {"'-infinity'", "'infinity'", "'1969-12-31 23:59:59.999999'"}},
    {"TimestampS", "TIMESTAMP_S", {"'infinity'", "'1900-01-01 00:00:01'"}},
    {"TimestampMs", "TIMESTAMP_MS", {"'-infinity'", "'2026-01-01 00:00:00.001'"}},
    {"TimestampNs", "TIMESTAMP_NS", {"'infinity'", "'2026-01-01 00:00:00.000000001'"}},
    {"TimestampTz", "TIMESTAMPTZ", {"'infinity'", "'2026-03-29 02:30:00+05:45'"}},
    {"Interval",
     "INTERVAL",
     {"'1 month'", "'30 days'", "'-999 years 3 microseconds'", "'40 days'"}},
    {"Uuid",
     "UUID",
     {"'00000000-0000-0000-0000-000000000001'", "'80000000-0000-0000-0000-000000000000'",
      "'ffffffff-ffff-ffff-ffff-ffffffffffff'"}},
    {"Json", "JSON", {R"('{"a":  [1, null]}')", "'null'"}},
    {"Enum", "ENUM('z', 'it''s', '')", {"'z'", "'it''s'", "''"}},
    {"List", "INTEGER[]", {"[]", "[NULL]", "[1, NULL, 3]"}},
    {"NestedList", "VARCHAR[][]", {"[[], NULL, ['', NULL, 'more than twelve']]", "[]"}},
    {"Array", "FLOAT[3]", {"[1, 2, 3]", "[NULL, 'nan', '-0.0']", "[NULL, NULL, NULL]"}},
    {"TextArray", "VARCHAR[2]", {"['a', NULL]", "['', 'more than twelve']"}},
    {"BooleanArray", "BOOLEAN[3]", {"[true, NULL, false]", "[false, false, true]"}},
    {"NestedArray", "INTEGER[2][2]", {"[[1, NULL], NULL]", "[[1, 2], [3, 4]]"}},
    {"ListOfArrays", "DOUBLE[2][]", {"[[1, NULL], NULL, [3, 4]]", "[]"}},
    {"Struct",
     R"(STRUCT(a HUGEINT, "b c" STRUCT(u UUID, i INTERVAL), e FLOAT[2], f BOOLEAN))",
     {"(NULL, NULL, NULL, NULL)", "(1, (NULL, '1 day'), [1, NULL], true)"}},
    {"ListOfStructs",
     "STRUCT(e ENUM('a', 'b'), d DECIMAL(4, 1))[]",
     {"[('b', 1.5), NULL, (NULL, NULL)]", "[]"}},
    {"Map", "MAP(VARCHAR, INTEGER[])", {"MAP {}", "MAP {'b': NULL, 'a': [1, NULL]}"}},
    {"Bit", "BIT", {"'0'", "'0101010101'", "'1'"}},
    {"BigNum", "BIGNUM", {"-1", "0", "repeat('9', 60)"}},
    {"TimeNs", "TIME_NS", {"'00:00:00.000000001'", "'23:00:00'"}},
    {"Union", "UNION(n INTEGER, s VARCHAR)", {"1", "'one'::VARCHAR"}},
};

class TypesTest : public DatabaseTest, public testing::WithParamInterface<Sample> {
 protected:
  TypesTest() {
    Sql("CREATE TABLE t (k BIGINT, sample BIGINT, v " + GetParam().type + ")");
    CreateReference();
  }

  void CreateReference() {
    Lines rows = {"(0, NULL)"};
    for (const std::string& value : GetParam().values) {
      rows.push_back("(" + std::to_string(rows.size()) + ", CAST(" + value + " AS " +
                     GetParam().type + "))");
    }
    Sql("CREATE TEMP TABLE samples (n BIGINT, v " + GetParam().type + ");" +
        "INSERT INTO samples VALUES " + Join(rows, ", ") + ";" +
        "CREATE TEMP MACRO wrap(n) AS n % " + std::to_string(rows.size()));
  }

  void Insert(int from, int to) {
    Sql("INSERT INTO t SELECT i, n, v FROM range(?, ?) r(i) JOIN samples ON n = wrap(i)",
        {int64_t{from}, int64_t{to}});
  }

  // Gives each matching row the next sample.
  void Rotate(const std::string& mode, const std::string& condition) {
    Sql("ALTER TABLE t SET update_mode = '" + mode + "';" +
        "UPDATE t SET sample = wrap(sample + 1)," +
        " v = (SELECT v FROM samples WHERE n = wrap(sample + 1)) WHERE " + condition);
  }

  void ExpectExact(int64_t rows) {
    EXPECT_EQ(Sql("SELECT count(*), count(*) FILTER (t.v::VARCHAR IS DISTINCT FROM s.v::VARCHAR)"
                  "  FROM t JOIN samples s ON sample = n"),
              std::to_string(rows) + "\t0");
    const std::string summary = "SELECT typeof(min(v)), count(v), min(v) = ";
    EXPECT_EQ(Sql(summary + "(SELECT min(v) FROM samples) FROM t"),
              Sql(summary + "min(v) FROM samples JOIN (SELECT sample AS n FROM t) USING (n)"));
  }

  void ExpectFiltersLoseNothing() {
    Sql("CREATE OR REPLACE TEMP TABLE plain AS FROM t");
    Lines conditions = {"IS NULL"};
    for (const std::string& value : GetParam().values) {
      for (const char* comparison : {"=", "<", ">="}) {
        conditions.push_back(comparison + (" CAST(" + value + " AS " + GetParam().type + ")"));
      }
    }
    for (const std::string& condition : conditions) {
      EXPECT_EQ(Sql("SELECT count(*) FROM t WHERE v " + condition),
                Sql("SELECT count(*) FROM plain WHERE v " + condition))
          << condition;
    }
  }

  void Restart() {
    Reopen();
    CreateReference();
  }
};

INSTANTIATE_TEST_SUITE_P(All, TypesTest, testing::ValuesIn(kSamples),
                         [](const auto& info) { return info.param.name; });

TEST_P(TypesTest, RoundTripsAndIsNeverPrunedWrongly) {
  constexpr int kRows = 20000;
  {
    SCOPED_TRACE("inlined");
    // One commit for each value, so that each has bounds of its own.
    int small = static_cast<int>(GetParam().values.size()) + 1;
    for (int k = 0; k < small; ++k) Insert(k, k + 1);
    ExpectFiltersLoseNothing();
    Rotate("cells", "true");
    Restart();
    ExpectExact(small);
    ExpectFiltersLoseNothing();
    Insert(small, kRows);
  }
  {
    SCOPED_TRACE("in files, with overlays");
    Rotate("cells", "k % 7 > 0");
    Rotate("rows", "k % 11 < 4");
    Rotate("cells", "k IN (1, 9999)");
    Sql("ALTER TABLE t ADD COLUMN c AS v; REFRESH COLUMN c ON t;"
        "UPDATE t SET v = v WHERE k < 500");
    Restart();
    ExpectExact(kRows);
  }
  SCOPED_TRACE("optimized");
  Sql("OPTIMIZE TABLE t");
  Restart();
  ExpectExact(kRows);
  ExpectFiltersLoseNothing();
  EXPECT_EQ(
      Number("SELECT count(*) FROM t"
             "  WHERE cell_state(c) = 'fresh' AND c::VARCHAR IS NOT DISTINCT FROM v::VARCHAR"),
      kRows);
  EXPECT_EQ(client_->database.Verify(), Lines{});
}

}  // namespace
}  // namespace upwell::test
