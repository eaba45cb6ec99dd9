"""The protocol, message by message."""

import random
import struct

import pytest
from wire_clients import SYNC, Bare, bind, describe, execute, message, parse, query, text


@pytest.fixture
def client(server):
    with Bare(server) as bare:
        bare.ask(query("CREATE OR REPLACE TABLE t (id INTEGER NOT NULL, name VARCHAR)"))
        yield bare


def count(client):
    return int(client.ask(query("SELECT count(*) FROM t"))[1][0])


def test_each_statement_of_a_query_has_its_result_and_tag(client):
    script = """
        INSERT INTO t VALUES (1, 'a;b'), (2, NULL), (3, ''); -- a comment; with a semicolon
        UPDATE t SET id = id + 1; DELETE FROM t WHERE id = 4;; FROM t ORDER BY id;
        MERGE INTO t USING (SELECT 9 id) s ON s.id = t.id
            WHEN NOT MATCHED THEN INSERT (id) VALUES (9);
        CREATE TABLE copy AS FROM t; TRUNCATE copy; DROP TABLE copy"""
    assert client.ask(query(script)) == [
        *("INSERT 0 3", "UPDATE 3", "DELETE 1"),
        *("columns [23, 25]", [b"2", b"a;b"], [b"3", None], "SELECT 2"),
        *("MERGE 1", "SELECT 3", "TRUNCATE TABLE", "DROP TABLE", "ready I"),
    ]


def test_an_empty_statement_has_its_own_reply(client):
    assert client.ask(query(" ; -- nothing")) == ["empty", "ready I"]
    replies = client.ask(parse(""), bind(), describe("P"), execute(), SYNC)
    assert replies == ["parsed", "bound", "no data", "empty", "ready I"]


def test_the_statements_of_one_query_are_atomic(client):
    replies = client.ask(query("INSERT INTO t VALUES (1, 'a'); FROM missing; SELECT 1"))
    assert replies == ["INSERT 0 1", "ERROR 42P01", "ready I"]
    assert count(client) == 0


def test_the_statements_before_a_sync_are_atomic_and_the_rest_are_skipped(client):
    runs = [bind(value) + execute() for value in (b"1", b"x", b"3")]
    replies = client.ask(parse("INSERT INTO t (id) VALUES ($1)", oids=[23]), *runs, SYNC)
    assert replies == ["parsed", "bound", "INSERT 0 1", "ERROR 22P02", "ready I"]
    assert count(client) == 0
    client.ask(parse("INSERT INTO t (id) VALUES ($1)"), runs[0], runs[2], SYNC)
    assert count(client) == 2


def test_a_failed_transaction_takes_only_its_end(client):
    assert client.ask(query("BEGIN; INSERT INTO t VALUES (1, 'a')"))[-1] == "ready T"
    assert client.ask(query("INSERT INTO t VALUES (NULL, 'a')")) == ["ERROR 23502", "ready E"]
    for sql in ("SELECT 1", "SET application_name = 'x'"):
        assert client.ask(query(sql)) == ["ERROR 25P02", "ready E"]
    assert client.ask(query("COMMIT")) == ["ROLLBACK", "ready I"]
    assert count(client) == 0


def test_describing_runs_nothing(client):
    insert = parse("INSERT INTO t VALUES ($1, $2)", "insert")
    assert client.ask(insert, describe("S", "insert"), SYNC) == [
        *("parsed", "parameters [23, 25]", "no data", "ready I")
    ]
    assert client.ask(bind(b"1", b"a", statement="insert"), describe("P"), SYNC) == [
        *("bound", "no data", "ready I")
    ]
    assert client.ask(
        parse("SELECT name, $1 FROM t WHERE id = $2", oids=[20]), describe("S"), SYNC
    ) == [*("parsed", "parameters [20, 23]", "columns [25, 20]", "ready I")]
    assert count(client) == 0


def test_results_keep_the_types_that_were_described(client):
    client.ask(parse("SELECT 1::SMALLINT + $1", "add", [21]), parse("FROM t", "all"), SYNC)
    assert client.ask(describe("S", "add"), describe("S", "all"), SYNC)[1] == "columns [21]"
    run = bind(struct.pack("!h", 2), statement="add", formats=[1], results=[1])
    assert client.ask(run, execute(), SYNC)[1] == [struct.pack("!h", 3)]
    client.ask(query("ALTER TABLE t DROP COLUMN name"))
    assert client.ask(bind(statement="all"), execute(), SYNC) == ["bound", "ERROR 0A000", "ready I"]


def test_portals_take_turns_and_end_with_their_transaction(client):
    client.ask(query("BEGIN"))
    client.ask(parse("FROM range($1, 5000)", "s", [20]), SYNC)
    client.ask(
        bind(b"0", portal="a", statement="s"), bind(b"4997", portal="b", statement="s"), SYNC
    )
    assert client.ask(execute("a", 2), execute("b", 2), execute("a", 1), execute("b", 2), SYNC) == [
        *([b"0"], [b"1"], "suspended", [b"4997"], [b"4998"], "suspended"),
        *([b"2"], "suspended", [b"4999"], "SELECT 1", "ready T"),
    ]
    assert client.ask(execute("a"), SYNC)[:-2] == [[b"%d" % n] for n in range(3, 5000)]
    client.ask(query("COMMIT"))
    assert client.ask(execute("a"), SYNC) == ["ERROR 34000", "ready I"]


def test_a_portal_writes_once_however_often_it_is_executed(client):
    client.ask(parse("INSERT INTO t VALUES (1, 'a')"), bind(), execute(), execute(), SYNC)
    assert count(client) == 1


def test_a_large_suspended_result_is_not_kept_for_ever(client):
    client.ask(query("BEGIN"))
    endless = parse("SELECT repeat('x', 100000) || range FROM range(100000000)")
    assert client.ask(endless, bind(portal="p"), execute("p", 1), SYNC)[-2] == "suspended"
    assert count(client) == 0
    assert client.ask(execute("p"), SYNC)[-2:] == ["ERROR 54000", "ready E"]


def test_flush_answers_without_a_sync(client):
    client.send(parse("SELECT 1"), bind(), execute(), message("H"))
    assert [client.receive()[0] for _ in range(4)] == ["1", "2", "D", "C"]


def test_statements_are_known_by_name_until_closed(client):
    assert client.ask(parse("SELECT 1", "s"), parse("SELECT 2", "s"), SYNC)[1] == "ERROR 42P05"
    assert client.ask(message("C", text("Ss")), bind(statement="s"), SYNC)[:2] == [
        *("closed", "ERROR 26000")
    ]
    client.ask(parse("SELECT 1", "s"), SYNC)
    assert client.ask(query("DEALLOCATE S")) == ["DEALLOCATE", "ready I"]
    assert client.ask(bind(statement="s"), SYNC)[0] == "ERROR 26000"


def test_a_session_holds_only_so_many_statements_and_portals(client):
    replies = client.ask(*(bind(portal=f"p{n}") if n else parse("") for n in range(1002)), SYNC)
    assert replies[-2:] == ["ERROR 54000", "ready I"]
    assert replies.count("bound") == 1000
    replies = client.ask(*(parse("", f"s{n}") for n in range(10_001)), SYNC)
    assert (replies.count("parsed"), replies[-2]) == (10_000, "ERROR 54000")


@pytest.mark.parametrize(
    ("messages", "sqlstate"),
    [
        (parse("SELECT 1; SELECT 2"), "42601"),
        (parse("SELECT $99999999999999999999"), "42P02"),
        (parse("SELECT $1") + bind(), "08P01"),
        (parse("SELECT 1, 2, 3") + bind(results=[0, 1]) + execute(), "08P01"),
        (parse("SELECT $1", oids=[23]) + bind(b"123", formats=[1]), "22P03"),
        (parse("SELECT $1", oids=[600]) + bind(b"123", formats=[1]), "0A000"),
        (parse("SELECT $1", oids=[1007]) + bind(b"{" * 100_000), "22P02"),
        (parse("SELECT $1", oids=[25]) + bind(b"\xff") + execute(), "22"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_fails_and_the_session_goes_on(client, messages, sqlstate):
    assert client.ask(messages, SYNC)[-2].startswith(f"ERROR {sqlstate}")
    assert count(client) == 0


@pytest.mark.parametrize(
    "bad", [message("?"), message("Q", b"no end"), message("S", b"extra"), b"Q\0\0\0\3"]
)
def test_a_malformed_message_ends_the_session(client, bad):
    assert client.ask(bad) == ["FATAL 08P01"]


def test_random_parameters_of_every_type_are_answered(client):
    chance = random.Random(1)
    pieces = [
        b"\0\0\0\1",
        b"\0\0",
        b"\xff\xff",
        b"\0\0\0\x17",
        b"{",
        b"}",
        b'"',
        b"\\x",
        b"1",
        b",",
    ]
    oids = [16, 17, 20, 701, 1007, 1009, 1082, 1083, 1114, 1184, 1186, 1700, 2950, 3802]
    outcomes = set()
    for _ in range(1000):
        value = b"".join(chance.choices(pieces, k=chance.randrange(7)))
        request = bind(value, formats=[chance.randrange(2)], results=[chance.randrange(2)])
        replies = client.ask(
            parse("SELECT $1", oids=[chance.choice(oids)]), request, execute(), SYNC
        )
        assert replies[-1] == "ready I", (value, replies)
        outcomes.add(replies[-2][:8])
    assert outcomes == {"SELECT 1", "ERROR 22"}
