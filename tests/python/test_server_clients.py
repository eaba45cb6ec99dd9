"""psql, pandas through SQLAlchemy, and the JDBC driver, all of which read pg_catalog."""

import os
import subprocess
from datetime import date
from pathlib import Path

import pandas as pd
import pytest
import sqlalchemy as sa
from serving import ADMIN_PASSWORD, Server
from wire_clients import connect

JDBC_VERSION = "42.7.7"
OBJECTS = """
    CREATE TABLE orders (id BIGINT NOT NULL, price DECIMAL(10,2) DEFAULT 1.5, tags VARCHAR[],
                         placed TIMESTAMPTZ, extra STRUCT(a INTEGER));
    CREATE VIEW cheap AS SELECT id FROM orders WHERE price < 2;
    CREATE MATERIALIZED VIEW totals AS SELECT count(*) AS n FROM orders;
    CREATE TABLE home.archive."Old orders" (id INTEGER);
    CREATE WORKSPACE shop;
    CREATE TABLE shop.main.stock (item VARCHAR);
    CREATE USER ana PASSWORD 'the password of ana';
    GRANT READER ON TABLE orders TO ana"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("clients") / "db") as running:
        with connect(running) as admin:
            for statement in OBJECTS.split(";"):
                admin.execute(statement)
        yield running


def psql(server, *commands, user="admin", password=ADMIN_PASSWORD, database="home"):
    finished = subprocess.run(
        ["psql", "-XAt", "-h", "127.0.0.1", "-p", str(server.port), "-U", user, "-d", database]
        + [f"--command={command}" for command in commands],
        env=os.environ | {"PGPASSWORD": password},
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert (finished.returncode, finished.stderr) == (0, "")
    return [line.rstrip("|") for line in finished.stdout.splitlines()]


@pytest.mark.parametrize(
    ("command", "lines"),
    [
        (r"\dt", ["main|orders|table"]),
        (r"\dt archive.*", ["archive|Old orders|table"]),
        (r"\dt+ ord*", ["main|orders|table||permanent|upwell|0 bytes"]),
        (r"\dv", ["main|cheap|view"]),
        (r"\dm", ["main|totals|materialized view"]),
        (r"\d", ["main|cheap|view", "main|orders|table", "main|totals|materialized view"]),
        (r"\dn", ["archive", "main"]),
        (r"\d totals", ["n|bigint"]),
        (r"\d+ cheap", ["id|bigint||||plain"]),
        (r'\d+ archive."Old orders"', ["id|integer||||plain"]),
        (
            r"\d orders",
            [
                *("id|bigint||not null", "price|numeric(10,2)|||1.5", "tags|text[]"),
                *("placed|timestamp with time zone", "extra|text"),
            ],
        ),
    ],
)
def test_psql_describes(server, command, lines):
    assert psql(server, command) == lines


def test_psql_takes_workspaces_for_databases(server):
    assert [line.split("|")[0] for line in psql(server, r"\l")] == ["home", "shop"]
    assert [line.split("|")[0] for line in psql(server, r"\du")] == ["admin", "ana"]
    assert psql(server, r"\dt", database="shop") == ["main|stock|table"]
    assert psql(server, "SET search_path TO archive", r"\dt") == ["SET", "archive|Old orders|table"]


def test_psql_lists_only_what_the_user_may_read(server):
    lines = psql(server, r"\dt+ *.*", r"\d", r"\l", user="ana", password="the password of ana")
    assert [line.split("|")[:2] for line in lines] == [*[["main", "orders"]] * 2, ["home", ""]]


def test_psql_prints_tags_and_fetches_by_cursor(server):
    commands = ["CREATE TABLE n AS FROM range(3)", "UPDATE n SET range = range + 1"]
    commands += [r"\set FETCH_COUNT 2", "SELECT * FROM n ORDER BY 1", "DROP TABLE n"]
    assert psql(server, *commands) == ["SELECT 3", "UPDATE 3", "1", "2", "3", "DROP TABLE"]


@pytest.fixture
def engine(server):
    url = sa.URL.create(
        "postgresql+psycopg", "admin", ADMIN_PASSWORD, "127.0.0.1", server.port, "home"
    )
    engine = sa.create_engine(url)
    yield engine
    engine.dispose()


def test_pandas_writes_and_reads(engine):
    frame = pd.DataFrame(
        {
            "id": [1, 2**40],
            "Name": ["it's 100%", None],
            "score": [0.1, float("nan")],
            "is_new": [True, False],
            "moment": pd.to_datetime(["2024-01-02 03:04:05.678", None]).as_unit("us"),
            "zoned": pd.to_datetime(["2024-01-02", "1960-01-01"], utc=True).as_unit("us"),
        }
    )
    frame.to_sql("frame", engine, index=False)
    pd.testing.assert_frame_equal(pd.read_sql_table("frame", engine), frame)
    frame.to_sql("frame", engine, index=False, if_exists="append", method="multi")
    names = pd.read_sql('SELECT "Name" FROM frame WHERE id = %(id)s', engine, params={"id": 1})
    assert list(names["Name"]) == ["it's 100%"] * 2
    pd.DataFrame({"day": [date(2024, 2, 29)] * 5}).to_sql(
        "frame", engine, index=False, if_exists="replace"
    )
    with engine.connect().execution_options(stream_results=True) as connection:
        assert [
            len(part) for part in pd.read_sql("SELECT * FROM frame", connection, chunksize=2)
        ] == [2, 2, 1]
    sa.Table("frame", sa.MetaData()).drop(engine)


def test_sqlalchemy_reflects(engine):
    inspector = sa.inspect(engine)
    assert inspector.get_schema_names() == ["archive", "main"]
    assert inspector.get_table_names("archive") == ["Old orders"]
    assert inspector.get_materialized_view_names() == ["totals"]
    assert inspector.get_view_definition("cheap").startswith("SELECT id FROM")
    metadata = sa.MetaData()
    metadata.reflect(engine, views=True)
    assert sorted(metadata.tables) == ["cheap", "orders", "totals"]
    assert [(c.name, repr(c.type), c.nullable) for c in metadata.tables["orders"].columns] == [
        ("id", "BIGINT()", False),
        ("price", "NUMERIC(precision=10, scale=2)", True),
        ("tags", "ARRAY(TEXT())", True),
        ("placed", "TIMESTAMP(timezone=True)", True),
        ("extra", "TEXT()", True),
    ]


def jdbc_driver():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "upwell" / "jdbc"
    jar = cache / f"postgresql-{JDBC_VERSION}.jar"
    if not jar.exists():
        cache.mkdir(parents=True, exist_ok=True)
        artifact = f"-Dartifact=org.postgresql:postgresql:{JDBC_VERSION}"
        command = ["mvn", "-q", "-B", "dependency:copy", artifact, f"-DoutputDirectory={cache}"]
        subprocess.run(command, cwd=cache, check=True)
    return jar


def test_jdbc(server):
    program = Path(__file__).parents[1] / "java" / "JdbcCheck.java"
    url = f"jdbc:postgresql://127.0.0.1:{server.port}/home"
    finished = subprocess.run(
        [
            "java",
            "-Duser.timezone=Europe/Paris",
            "-cp",
            jdbc_driver(),
            program,
            url,
            ADMIN_PASSWORD,
        ],
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (finished.returncode, finished.stdout) == (0, "passed\n"), finished.stderr
