"""The `upwell` program as scripts use it."""

import decimal
import importlib.metadata
import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = Path(sys.executable).parent / "upwell"
ENDLESS = "range(1000000000000000)"


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, stdin="", status=0):
    finished = subprocess.run(
        [PROGRAM, *arguments], input=stdin.encode(), capture_output=True, timeout=60
    )
    # Decoded here because text mode would rewrite \r.
    finished.stdout, finished.stderr = finished.stdout.decode(), finished.stderr.decode()
    assert finished.returncode == status, finished.stderr
    return finished


def sql(text, *options):
    return run("sql", "db", text, *options).stdout


def rows(query, *options):
    return json.loads(sql(query, "--format", "json", *options))


def start(*arguments):
    pipe = subprocess.PIPE
    return subprocess.Popen([PROGRAM, *arguments], stdin=pipe, stdout=pipe, stderr=pipe, text=True)


class TestArguments:
    def test_version_is_the_packages(self):
        assert run("--version").stdout == f"upwell {importlib.metadata.version('upwell')}\n"

    @pytest.mark.parametrize("word", ["--help", "help"])
    def test_help_lists_the_commands(self, word):
        assert {"sql", "verify", "import", "export"} <= set(run(word).stdout.split())
        assert list(Path().iterdir()) == []

    @pytest.mark.parametrize(
        "arguments",
        [
            [],
            ["--read-only"],
            ["sql", "db"],
            ["sql", "db", "SELECT 1", "-f", "script.sql"],
            ["sql", "db", "SELECT 1", "--format", "xml"],
            ["sql", "db", "SELECT 1", "--set", "threads"],
            ["db", "verify", "db"],
            ["verfy", "db"],
            ["import", "db", "t"],
        ],
        ids=" ".join,
    )
    def test_wrong_usage_creates_nothing(self, arguments):
        run(*arguments, status=2)
        assert list(Path().iterdir()) == []

    def test_a_setting_lasts_for_one_process(self):
        query = "SELECT value FROM upwell.settings WHERE name = 'column_refresh.enabled'"
        given = ["--set", "column_refresh.enabled=true", "--set", "threads=1"]
        assert run("sql", *given, "db", query, "--format", "csv").stdout == "value\ntrue\n"
        assert rows(query) == [{"value": "false"}]

    def test_an_unknown_setting_is_named(self):
        assert "thredz" in run("sql", "db", "SELECT 1", "--set", "thredz=1", status=1).stderr

    def test_read_only_reads_but_neither_writes_nor_creates(self):
        run("sql", "db", "SELECT 1", "--read-only", status=1)
        assert not Path("db").exists()
        sql("CREATE TABLE t AS SELECT 1 AS x")
        run("sql", "db", "UPDATE t SET x = 2", "--read-only", status=1)
        assert rows("FROM t", "--read-only") == [{"x": 1}]


class TestScripts:
    SCRIPT = (
        "\ufeff-- One; two\r\n"
        "CREATE TABLE t (note VARCHAR);\r\n"
        "INSERT INTO t VALUES ('a;b');\r\n"
        "\r\n"
        "SELECT missing\r\n"
        "FROM t;\r\n"
        "DELETE FROM t;\r\n"
    )

    @pytest.mark.parametrize(
        ("source", "name"), [(["-f", "script.sql"], "script.sql"), (["-"], "standard input")]
    )
    def test_the_first_error_gives_its_line_and_stops(self, source, name):
        Path("script.sql").write_bytes(self.SCRIPT.encode())
        finished = run("sql", "db", *source, stdin=self.SCRIPT, status=1)
        assert finished.stdout == "1 row changed\n"
        assert finished.stderr.startswith(f"Error at line 5 of {name}: ")
        assert "missing" in finished.stderr
        assert rows("FROM t") == [{"note": "a;b"}]

    @pytest.mark.parametrize("file", ["absent.sql", "."])
    def test_an_unreadable_script_creates_nothing(self, file):
        assert f"Could not read {file}: " in run("sql", "db", "-f", file, status=1).stderr
        assert not Path("db").exists()

    def test_text_may_start_with_a_comment_or_hold_nothing(self):
        assert rows("-- Why.\nSELECT 1 AS x") == [{"x": 1}]
        assert sql("") == ""

    def test_a_transaction_left_open_fails(self):
        script = "CREATE TABLE t (x INT); BEGIN; INSERT INTO t VALUES (1)"
        assert "rolled back" in run("sql", "db", script, status=1).stderr
        assert rows("FROM t") == []

    def test_notices_stay_out_of_the_results(self):
        sql("CREATE TABLE t AS SELECT 1 AS x; ALTER TABLE t ADD COLUMN y AS x + 1")
        finished = run("sql", "db", "FROM t", "--format", "csv")
        assert finished.stdout == "x,y\n1,\n"
        assert finished.stderr.startswith("Notice: ")

    def test_refreshes_run_only_when_asked_for(self):
        enabled = ["--set", "column_refresh.enabled=true"]
        declare = "CREATE TABLE t AS SELECT 1 AS x; ALTER TABLE t ADD COLUMN y AS x + 1"
        sql(f"{declare}; SELECT sum(hash(range)) FROM range(50000000)", *enabled)
        assert rows("FROM upwell.jobs") == []
        sql("CALL run_due()", *enabled)
        assert rows("FROM t") == [{"x": 1, "y": 2}]

    @pytest.mark.parametrize("output_format", ["table", "csv", "json"])
    def test_rows_stream_until_the_reader_leaves(self, output_format):
        with start("sql", "db", f"FROM {ENDLESS}", "--format", output_format) as process:
            assert "19999" in "".join(process.stdout.readline() for _ in range(20_010))
            process.stdout.close()
            assert process.wait(timeout=60) == -signal.SIGPIPE
            assert process.stderr.read() == ""

    def test_a_full_disk_is_an_error(self):
        with open("/dev/full", "w") as full:
            finished = subprocess.run(
                [PROGRAM, "sql", "db", "SELECT 1"], stdout=full, stderr=subprocess.PIPE, text=True
            )
        assert finished.returncode == 1
        assert "Could not write the output" in finished.stderr

    def test_ctrl_c_ends_the_script_and_changes_nothing(self):
        script = (
            "CREATE TABLE t AS SELECT 1 AS x;"
            f"UPDATE t SET x = (SELECT max(hash(range) % 7)::INT FROM {ENDLESS});"
            "DROP TABLE t"
        )
        with start("sql", "db", script) as process:
            assert process.stdout.readline() == "1 row changed\n"
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=60) == 130
        assert rows("FROM t") == [{"x": 1}]


class TestFormats:
    def test_a_table_aligns_by_width_on_screen(self):
        query = """FROM (VALUES ('日本語', 1.5), ('e' || chr(769), NULL),
                                (chr(27) || '[2J' || chr(10), -100)) v(name, n)"""
        assert sql(query).splitlines() == [
            "┌───────────┬────────┐",
            "│ name      │      n │",
            "├───────────┼────────┤",
            "│ 日本語    │    1.5 │",
            "│ e\u0301         │   NULL │",
            "│ \\x1b[2J\\n │ -100.0 │",
            "└───────────┴────────┘",
            "3 rows",
        ]

    def test_a_scripts_table_leaves_nothing_out(self):
        lines = sql(
            "SELECT if(range = 29999, repeat('x', 500), 'y') FROM range(30000)"
        ).splitlines()
        assert len(lines) == 30_005
        assert lines[-3] == f"│ {'x' * 500} │"
        assert lines[-1] == "30,000 rows"

    def test_a_plan_keeps_its_lines(self):
        plan = sql("CREATE TABLE t (x INT); EXPLAIN UPDATE t SET x = 1")
        assert "home.main.t" in plan
        assert "\\n" not in plan

    def test_no_rows(self):
        query = "SELECT 1 AS x WHERE false"
        assert sql(query).endswith("└───┘\n0 rows\n")
        assert sql(query, "--format", "csv") == "x\n"
        assert rows(query) == []

    def test_csv_tells_null_from_empty_and_quotes_only_where_needed(self):
        query = """SELECT NULL AS "a,b", '' AS c, 'say "hi"' AS d, chr(13) AS e, 'é' AS f"""
        assert sql(query, "--format", "csv") == '"a,b",c,d,e,f\n,"","say ""hi""","\r",é\n'

    def test_json_values_keep_their_types(self):
        number = decimal.Decimal
        expected = {
            "NULL": None,
            "true": True,
            "-7": -7,
            "170141183460469231731687303715884105727": 2**127 - 1,
            "12345678901234567890.123": number("12345678901234567890.123"),
            "-0.5::DECIMAL(1, 1)": number("-0.5"),
            "2::DOUBLE": number("2.0"),
            "[0.1]::FLOAT[1]": [number("0.1")],
            "['nan', '-inf']::DOUBLE[]": ["NaN", "-Infinity"],
            "'\"\\é' || chr(10) || chr(1)": '"\\é\n\x01',
            "'a\\x00\\xff'::BLOB": "a\\x00\\xFF",
            "DATE '1969-12-31'": "1969-12-31",
            "DATE '100000-02-29'": "100000-02-29",
            "DATE '-infinity'": "-infinity",
            "TIME '01:02:03.04'": "01:02:03.04",
            "TIMESTAMP '1969-12-31 23:59:59.5'": "1969-12-31T23:59:59.5",
            "TIMESTAMPTZ '2024-02-29 12:00:00+02'": "2024-02-29T10:00:00Z",
            "INTERVAL '14 months 3 days 90 seconds'": "P14M3DT90S",
            "{'a': [1, NULL], 'b': MAP {1: 'x'}}": {"a": [1, None], "b": {"1": "x"}},
            "(1, 'a')": [1, "a"],
            "'{\"k\": [1]}'::JSON": {"k": [1]},
        }
        columns = ", ".join(f"{value} AS c{i}" for i, value in enumerate(expected))
        [row] = json.loads(sql(f"SELECT {columns}", "--format", "json"), parse_float=number)
        assert repr(dict(zip(expected, row.values(), strict=True))) == repr(expected)

    def test_json_keeps_repeated_names_and_every_batch(self):
        found = rows("SELECT range AS a, -range AS a FROM range(5000)")
        assert found == [{"a": i, "a_1": -i} for i in range(5000)]


class TestPipedShell:
    def test_it_says_when_it_creates_the_database(self):
        assert run("db").stderr == "Created a new database in db.\n"
        assert run("db").stderr == ""

    def test_it_carries_on_after_an_error_and_then_fails(self):
        script = ".format csv\nSELECT 'a;\n.quit' AS x;\n\nSELEC 1;\n.nonsense\nSELECT 2 AS y"
        finished = run("db", stdin=script, status=1)
        assert finished.stdout == 'x\n"a;\n.quit"\ny\n2\n'
        assert "Error at line 5 of standard input: " in finished.stderr
        assert "no command .nonsense" in finished.stderr

    def test_commands(self):
        Path("a script.sql").write_text("CREATE TABLE Stock (x INT)")
        script = ".read a script.sql\n-- Now:\n.tables\n.quit\nDROP TABLE Stock;"
        listed = json.loads(run("db", "--format", "json", stdin=script).stdout)
        assert [table["name"] for table in listed] == ["home.main.Stock"]
        assert rows("FROM stock") == []

    @pytest.mark.parametrize("command", [".rows -1", ".width x", ".format xml", ".timer", ".read"])
    def test_a_bad_argument_says_what_the_command_takes(self, command):
        assert f"{command.split()[0]} takes" in run("db", stdin=command, status=1).stderr

    def test_limits_cut_text_but_never_numbers(self):
        query = "SELECT repeat('語', 40) AS a, 10::HUGEINT ** 0 AS b, repeat('9', 25)::HUGEINT AS c"
        script = f".rows 1\n.width 60\n{query}, repeat('x', 30) AS d FROM range(5000);"
        lines = run("db", stdin=script).stdout.splitlines()
        assert lines[3] == f"│ {'語' * 10}…  │ 1.0 │ {'9' * 25} │"
        assert len(lines[0]) == 60
        assert lines[-1].startswith("1 of 5,000 rows (.rows 0 for all), 3 of 4 columns")

    def test_a_few_wide_rows_are_listed_whole(self):
        columns = ", ".join(f"{i} AS column_{i}" for i in range(10))
        lines = run("db", stdin=f".width 60\nSELECT {columns};").stdout.splitlines()
        assert lines[3:-2] == [f"│ column_{i} │ {i}     │" for i in range(10)]
        assert lines[-1] == "1 row"


class TestImportAndExport:
    @pytest.mark.parametrize("ending", ["csv", "json", "jsonl", "parquet"])
    def test_a_table_survives_the_round_trip(self, ending):
        file = f"it's here.{ending}"
        sql("CREATE TABLE t AS FROM (VALUES (1, 'a,\"b'), (2, NULL)) v(id, note)")
        assert run("export", "db", "t", file).stdout == f"2 rows exported to {file}\n"
        assert run("import", "db", "u", file).stdout == "2 rows imported into u\n"
        assert rows("FROM u ORDER BY id") == rows("FROM t ORDER BY id")

    def test_files_append_in_one_commit_with_the_readers_options(self):
        Path("a.csv").write_text("Prices\nid;price\n1;1,5\n")
        Path("b.csv").write_text("Prices\nid;price\n2;2,5\n")
        sql("CREATE TABLE t (price DOUBLE, id INT)")
        options = "delim = ';', skip = 1, decimal_separator = ','"
        run("import", "db", "t", "a.csv", "b.csv", "--options", options)
        assert rows("FROM t ORDER BY id") == [{"price": 1.5, "id": 1}, {"price": 2.5, "id": 2}]
        assert rows("SELECT max(version) AS v FROM upwell.versions") == [{"v": 2}]

    def test_a_bad_file_writes_nothing(self):
        Path("good.csv").write_text("id\n1\n")
        Path("bad.csv").write_text("id\n2\nthree\n")
        sql("CREATE TABLE t (id INT)")
        assert "three" in run("import", "db", "t", "good.csv", "bad.csv", status=1).stderr
        assert rows("FROM t") == []

    def test_export_creates_no_database(self):
        run("export", "db", "t", "t.csv", status=1)
        assert list(Path().iterdir()) == []


class TestVerify:
    def test_it_names_a_damaged_file(self):
        sql("CREATE TABLE t AS SELECT md5(range::VARCHAR) AS x FROM range(100000)")
        assert run("verify", "db").stdout.startswith("OK")
        [file] = Path("db").rglob("*.parquet")
        damaged = bytearray(file.read_bytes())
        damaged[len(damaged) // 2] ^= 1
        file.write_bytes(damaged)
        assert file.name in run("verify", "db", status=1).stdout

    def test_it_creates_no_database(self):
        Path("empty").mkdir()
        for directory in ("absent", "empty"):
            assert directory in run("verify", directory, status=1).stderr
        assert list(Path().rglob("*")) == [Path("empty")]
