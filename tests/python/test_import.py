"""Files as people save them, through `upwell import`: the same table, or the cause by name."""

import datetime
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest

import upwell

PROGRAM = Path(sys.executable).parent / "upwell"

HEADER = "id,name,price,day\n"
BODY = '1,Zoë,1.5,2026-01-31\n2,"Smith, ""J""",,2026-02-01\n3,,20.25,\n'
CLEAN = HEADER + BODY
ROWS = [
    (1, "Zoë", 1.5, datetime.date(2026, 1, 31)),
    (2, 'Smith, "J"', None, datetime.date(2026, 2, 1)),
    (3, None, 20.25, None),
]
COLUMNS = ["id", "name", "price", "day"]
JSON_ROWS = [
    '{"id": 1, "name": "Zoë", "price": 1.5, "day": "2026-01-31"}',
    '{"id": 2, "name": "Smith, \\"J\\"", "price": null, "day": "2026-02-01"}',
    '{"id": 3, "price": 20.25}',
]
BOM = "\ufeff"


def separated_by(delimiter):
    return CLEAN.replace(",", delimiter).replace(f"Smith{delimiter}", "Smith,")


SAME_TABLE = {
    "clean.csv": CLEAN,
    "semicolons.csv": separated_by(";"),
    "tabs.tsv": separated_by("\t"),
    "byte_order_mark.csv": BOM + CLEAN,
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "spreadsheet.csv": BOM + separated_by(";").replace("\n", "\r\n"),
    "no_last_newline.csv": CLEAN.rstrip(),
    "title.csv": "Sales in 2026\n\n" + CLEAN,
    "empty_lines.csv": CLEAN.replace("\n", "\n\n"),
    "empty_rows.csv": CLEAN + ",,,\n,,,\n",
    "empty_last_column.csv": CLEAN.replace("\n", ",\n"),
    "capitals.csv": HEADER.upper() + BODY,
    "SHOUTED.CSV": CLEAN,
    "it's [1] of *.csv": CLEAN,
    "array.json": "[" + ",\n".join(JSON_ROWS) + "]",
    "lines.jsonl": "\n".join(JSON_ROWS),
    "crlf_and_empty_lines.ndjson": "\r\n\r\n".join(JSON_ROWS),
}

# For these a refusal that names the cause will do too.
SAME_TABLE_OR_REFUSED = {
    "padded_title.csv": ("Sales in 2026,,,\n,,,\n" + CLEAN).encode(),
    "line_of_spaces.csv": (CLEAN + "  \n").encode(),
    "mixed_line_ends.csv": CLEAN.replace("\n", "\r\n", 2).encode(),
    "windows_1252.csv": CLEAN.encode("cp1252"),
    "utf_16.csv": CLEAN.encode("utf-16"),
    "byte_order_mark.jsonl": (BOM + "\n".join(JSON_ROWS)).encode(),
}


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.fixture(params=["new_table", "existing_table"])
def target(request, db):
    if request.param == "existing_table":
        create_table(db)


def create_table(db):
    db.sql("CREATE TABLE t (id INTEGER NOT NULL, name VARCHAR, price DOUBLE, day DATE)")


def run(command, db, *arguments):
    return subprocess.run(
        [PROGRAM, command, db.path, *arguments], capture_output=True, text=True, timeout=60
    )


def succeed(command, db, *arguments):
    finished = run(command, db, *arguments)
    assert finished.returncode == 0, finished.stderr
    return finished.stderr


def refusal(db, *files):
    """Return the message of an import that must fail and write nothing."""
    before = versions(db)
    finished = run("import", db, "t", *files)
    assert finished.returncode == 1
    assert versions(db) == before
    return finished.stderr


def versions(db):
    return db.sql("SELECT table_name, version FROM upwell.versions ORDER BY ALL").fetchall()


def assert_clean_table(db, copies=1):
    result = db.sql("FROM t ORDER BY 1")
    assert [name.lower() for name in result.columns] == COLUMNS
    assert result.fetchall() == [row for row in ROWS for _ in range(copies)]


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("name", SAME_TABLE)
def test_gives_the_same_table_as_a_clean_file(db, save, name):
    succeed("import", db, "t", save(name, SAME_TABLE[name]))
    assert_clean_table(db)


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("name", SAME_TABLE_OR_REFUSED)
def test_is_never_misread(db, save, name):
    before = versions(db)
    finished = run("import", db, "t", save(name, SAME_TABLE_OR_REFUSED[name]))
    if finished.returncode == 0:
        assert_clean_table(db)
    else:
        assert finished.returncode == 1
        assert name in finished.stderr
        assert versions(db) == before


def test_reader_options_settle_what_cannot_be_guessed(db, save):
    file = save("german.csv", separated_by(";").replace(".", ",").encode("latin-1"))
    succeed("import", db, "t", file, "--options", "encoding = 'latin-1', decimal_separator = ','")
    assert_clean_table(db)


@pytest.mark.usefixtures("target")
def test_several_files_are_one_commit_and_match_by_name(db, save):
    before = len(versions(db))
    reordered = 'Day,ID,price,name\n2026-01-31,1,1.5,Zoë\n2026-02-01,2,,"Smith, ""J"""\n,3,20.25,\n'
    succeed("import", db, "t", save("a.csv", CLEAN), save("b.csv", reordered))
    assert_clean_table(db, copies=2)
    assert len(versions(db)) == before + 1


@pytest.mark.parametrize(
    ("name", "write"),
    [("t.parquet", pyarrow.parquet.write_table), ("t.arrow", pyarrow.feather.write_feather)],
)
def test_columnar_files(db, tmp_path, name, write):
    write(pa.table(list(zip(*ROWS, strict=True)), names=COLUMNS), tmp_path / name)
    succeed("import", db, "t", tmp_path / name)
    assert_clean_table(db)


@pytest.mark.parametrize("ending", ["csv", "json", "jsonl", "parquet", "arrow"])
def test_an_export_imports_again_without_its_computed_column(db, save, tmp_path, ending):
    succeed("import", db, "t", save("clean.csv", CLEAN))
    db.sql("ALTER TABLE t ADD COLUMN doubled AS id * 2 WITH (auto_refresh_enabled = false)")
    db.sql("REFRESH COLUMN doubled ON t")
    succeed("export", db, "t", tmp_path / f"out.{ending}")
    assert "doubled" in succeed("import", db, "t", tmp_path / f"out.{ending}")
    db.sql("ALTER TABLE t DROP COLUMN doubled")
    assert_clean_table(db, copies=2)


def test_text_stays_as_it_was_written(db, save):
    db.sql("CREATE TABLE t (code VARCHAR, amount DECIMAL(30, 2))")
    succeed("import", db, "t", save("a.csv", "code,amount\n1.50,12345678901234567890.12\n1e3,1\n"))
    assert db.sql("SELECT code, amount::VARCHAR FROM t ORDER BY 1").fetchall() == [
        ("1.50", "12345678901234567890.12"),
        ("1e3", "1.00"),
    ]


@pytest.mark.parametrize("good_rows", [3, 60_000])
@pytest.mark.parametrize(
    "bad_row", ["4,x,cheap,2026-01-01", "4,x,1.5,2026-02-30", "4,x,1.5,2026-01-01,extra", "4,x"]
)
def test_a_bad_row_names_its_line_and_nothing_is_written(db, save, good_rows, bad_row):
    create_table(db)
    bad = save("bad.csv", HEADER + BODY * (good_rows // 3) + bad_row + "\n" + BODY)
    message = refusal(db, save("good.csv", CLEAN), bad)
    assert "bad.csv" in message
    assert f"line {good_rows + 2}" in message.lower().replace(":", "")


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("blank", ["  ", " \t"])
def test_a_line_of_spaces_is_named_as_such(db, save, line_end, blank):
    message = refusal(db, save("a.csv", f"{CLEAN}{blank}\n{BODY}".replace("\n", line_end)))
    assert "Line: 5\nThe line holds only spaces or tabs" in message


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN + "  4,x\n" + BODY, "Columns: 4 Found: 2"),
        (CLEAN + "4,x,cheap,\n", "cheap"),
        (CLEAN.encode("utf-16"), "encoding="),
        (CLEAN.replace("\n", "\r\n", 2), "line ends"),
    ],
    ids=["ragged", "wrong_type", "encoding", "line_ends"],
)
def test_a_csv_error_gives_its_cause_without_the_readers_settings(db, save, content, cause):
    create_table(db)
    message = refusal(db, save("a.csv", content))
    assert cause in message
    assert "null_padding" not in message
    assert "Candidates" not in message


def test_a_ragged_row_does_not_become_the_header_of_a_new_table(db, save):
    message = refusal(db, save("bad.csv", CLEAN + "4,x,1.5,2026-01-01,extra\n"))
    assert "line 5" in message.lower().replace(":", "")


def test_a_bad_json_line_is_named(db, save):
    message = refusal(db, save("bad.jsonl", "\n".join([*JSON_ROWS, '{"id": 4,', JSON_ROWS[0]])))
    assert "bad.jsonl" in message


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("extra.csv", "id,colour\n1,red\n", "colour"),
        ("no_id.csv", "id,name\n,Ann\n", "NOT NULL"),
        ("short.parquet", "PAR1", "short.parquet"),
        ("sheet.ods", CLEAN, ".csv"),
    ],
)
def test_other_refusals_name_their_cause(db, save, name, content, cause):
    create_table(db)
    assert cause in refusal(db, save(name, content))


def test_a_missing_file_is_named(db, save, tmp_path):
    assert "absent.csv" in refusal(db, save("good.csv", CLEAN), tmp_path / "absent.csv")


def test_python_imports_the_same_way(db, save):
    assert db.import_files("t", save("a.csv", SAME_TABLE["spreadsheet.csv"])).rowcount == 3
    with pytest.raises(upwell.DataError, match="cheap"):
        db.import_files("t", save("b.csv", CLEAN + "4,x,cheap,\n"))
    assert_clean_table(db)


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize(
    ("content", "advice", "options"),
    [
        ("Sales,,,\n,,,\n" + CLEAN, "skip =", "skip = 2"),
        ("Sales, 2026\n" + CLEAN, "skip = 1", "SKIP = 1"),
        (BODY, "names =", f"names = {COLUMNS}"),
        ("```csv\n" + CLEAN + "```\n", "Line: 6", "sep = ',', comment = '`'"),
        (CLEAN.replace("\n", "\r\n", 2), "line ends", "strict_mode = false"),
        (
            CLEAN.replace("2026-01-31", "31/01/26").replace("2026-02-01", "01/02/26"),
            "dateformat =",
            "dateformat = '%d/%m/%y'",
        ),
    ],
    ids=["padded_title", "title_with_comma", "no_header", "fenced", "line_ends", "short_years"],
)
def test_a_doubt_names_the_option_that_settles_it(db, save, content, advice, options):
    file = save("doubt.csv", content)
    message = refusal(db, file)
    assert "doubt.csv" in message
    assert advice in message
    succeed("import", db, "t", file, "--options", options)
    assert_clean_table(db)


@pytest.mark.usefixtures("target")
def test_day_and_month_are_told_apart_only_by_proof(db, save):
    assert "'%m/%d/%Y'" in refusal(db, save("a.csv", "id,day\n1,01/02/2026\n"))
    db.import_files("t", save("b.csv", "id,day\n1,01/02/2026\n2,01/13/2026\n"))
    assert db.sql("SELECT day::VARCHAR FROM t").fetchall() == [("2026-01-02",), ("2026-01-13",)]


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("INTEGER", "1.5"),
        ("INTEGER", "1e-1"),
        ("DECIMAL(30, 2)", "12345678901234567890.123"),
        ("DATE", "2026-01-31 10:00:00"),
    ],
)
def test_nothing_is_rounded(db, save, kind, value):
    db.sql(f"CREATE TABLE t (id INTEGER, x {kind})")
    message = refusal(db, save("a.csv", f"id,x\n1.0,\n2,{value}\n"))
    assert "Line 3" in message
    assert value in message


def test_json_values_stay_as_they_were_written(db, save):
    db.sql("CREATE TABLE t (seen VARCHAR, amount DECIMAL(30, 2))")
    assert "quotes" in refusal(db, save("a.json", '{"amount": 12345678901234567890.12}'))
    row = ("2026-01-31T10:00:00Z", "12345678901234567890.12")
    db.import_files("t", save("b.json", f'{{"seen": "{row[0]}", "amount": "{row[1]}"}}'))
    assert db.sql("SELECT seen, amount::VARCHAR FROM t").fetchall() == [row]


def test_given_types_win_for_their_columns_alone(db, save):
    db.sql("CREATE TABLE t (a VARCHAR, b VARCHAR)")
    file = save("a.csv", "a,b\n1.50,1.50\n")
    succeed("import", db, "t", file, "--options", "types = {'a': 'DOUBLE'}, header = true")
    assert db.sql("FROM t").fetchall() == [("1.5", "1.50")]


def test_a_new_table_suits_all_its_files(db, save):
    succeed("import", db, "t", save("a.csv", "a\n1.50\n"), save("b.csv", "a,b\nx,1\n#2,2\n"))
    assert db.sql("FROM t").fetchall() == [("1.50", None), ("x", 1), ("#2", 2)]


def test_a_skipped_title_is_reported(db, save):
    assert "line 3" in succeed("import", db, "t", save("a.csv", SAME_TABLE["title.csv"]))


@pytest.mark.parametrize("name", ["a.csv", "a.json", "a.jsonl"])
@pytest.mark.parametrize("content", ["", "\n\n"])
def test_an_empty_file_is_refused(db, save, name, content):
    assert f"{name}. The file is empty" in refusal(db, save(name, content))


def test_errors_quote_no_internal_sql(db, save):
    message = refusal(db, save("a.parquet", "PAR1"))
    assert "a.parquet" in message
    assert "read_parquet" not in message


@pytest.mark.parametrize("name", ["*.csv", "?.csv", "[a].csv"])
def test_a_file_name_is_not_a_pattern(db, save, name):
    save("a.csv", CLEAN + BODY)
    db.import_files("t", save(name, CLEAN))
    assert_clean_table(db)


@pytest.mark.parametrize("ending", ["csv", "json", "parquet", "arrow"])
def test_a_failed_export_leaves_the_file_as_it_was(db, tmp_path, ending):
    db.sql("CREATE VIEW v AS SELECT if(i < 500000, i, error('late')) AS i FROM range(500001) r(i)")
    file = tmp_path / "exports" / f"out.{ending}"
    file.parent.mkdir()
    file.write_text("precious")
    assert "late" in run("export", db, "v", file).stderr
    assert list(file.parent.iterdir()) == [file]
    assert file.read_text() == "precious"


def test_one_column_may_hold_quoted_separators(db, save):
    db.import_files("t", save("a.csv", 'name\n"Smith, J"\n"Jones, K"\n'))
    assert db.sql("FROM t").fetchall() == [("Smith, J",), ("Jones, K",)]


def test_ambiguous_json_timestamps_are_refused(db, save):
    assert "timestampformat" in refusal(db, save("a.json", '{"seen": "01-02-2026 10:00:00"}'))


def test_ambiguous_json_dates_are_refused(db, save):
    assert "dateformat" in refusal(db, save("a.json", '{"seen": "01-02-24"}'))
