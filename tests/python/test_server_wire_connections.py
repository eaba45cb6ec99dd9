"""Logging in, TLS, limits, and clients that are slow, canceled or gone."""

import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psycopg
import pytest
from serving import ADMIN_PASSWORD, Server, eventually, make_certificate
from wire_clients import (
    ENDLESS,
    SYNC,
    Bare,
    bind,
    connect,
    execute,
    memory_bytes,
    message,
    one,
    parse,
    query,
    report_fields,
)

MANY_ROWS = "SELECT range, repeat('x', 200) FROM range(100000000000)"


@pytest.fixture
def admin(server):
    with connect(server) as connection:
        connection.execute("CREATE OR REPLACE TABLE t (id INTEGER)")
        yield connection


def start_endless(client):
    """Returns once the server is in the midst of a query whose last statement never ends."""
    client.send(query(f"SELECT repeat('x', 100000); {ENDLESS}"))
    assert [client.receive()[0] for _ in range(2)] == ["T", "D"]


def cancel(server, key):
    with Bare(server, log_in=False) as other:
        assert other.ask(message("", struct.pack("!i", 80877102) + key)) == []


def test_logging_in_does_not_tell_which_users_exist(server):
    def attempt(user):
        with Bare(server, log_in=False) as client:
            challenge = client.challenge(user)
            refusal = report_fields(client.prove(challenge, "a guess")[1])
            return challenge, refusal | {"M": refusal["M"].replace(user, "NAME")}

    (real, refusal), (fake, fake_refusal), (again, _) = map(attempt, ["admin", "nobody", "nobody"])
    assert refusal == fake_refusal
    assert refusal["C"] == "28P01"
    assert (len(fake["s"]), fake["i"]) == (len(real["s"]), real["i"])
    assert fake["s"] == again["s"]
    assert fake["r"] != again["r"]
    assert len(eventually(lambda: server.log("login_failed")[2:])) == 1
    assert "nobody" not in server.log_text()


def test_a_proof_is_good_only_for_its_own_exchange(server):
    with Bare(server, log_in=False) as first, Bare(server, log_in=False) as second:
        second.challenge("admin")
        assert second.prove(first.challenge("admin"), ADMIN_PASSWORD)[0] == "E"


def test_nothing_runs_before_logging_in(server, admin):
    with Bare(server, log_in=False) as client:
        client.greet("admin")
        assert client.ask(query("DROP TABLE t")) == ["login", "FATAL 08P01"]
    assert one(admin, "SELECT count(*) FROM t") == 0


def test_a_login_message_is_refused_by_its_length_alone(server):
    with Bare(server, log_in=False) as client:
        assert client.ask(struct.pack("!i", 10_001)) == ["FATAL 54000"]


def test_other_protocol_versions_are_negotiated_or_refused(server):
    with connect(server, max_protocol_version="latest") as connection:
        assert connection.info.full_protocol_version == 30000
    with Bare(server, log_in=False) as client:
        client.greet("admin", version=2 << 16)
        assert client.ask() == ["FATAL 0A000"]


def test_with_a_certificate_every_login_takes_tls(tmp_path):
    certificate, key = make_certificate(tmp_path)
    with Server(tmp_path / "db", "--tls-certificate", certificate, "--tls-key", key) as server:
        for binding in ("require", "disable"):
            options = {"sslrootcert": str(certificate), "channel_binding": binding}
            with connect(server, sslmode="verify-full", **options) as connection:
                assert one(connection, "SELECT %s", ["é" * 1_000_000]) == "é" * 1_000_000
        with pytest.raises(psycopg.OperationalError, match="requires TLS"):
            connect(server, sslmode="disable")
        with Bare(server, log_in=False) as client:
            ask_for_tls = message("", struct.pack("!i", 80877103))
            assert client.ask(ask_for_tls + query("SELECT 1")) == ["FATAL 08P01"]


def test_connections_and_messages_past_their_limits_are_refused(tmp_path):
    with Server(tmp_path / "db", "--max-connections", 1, "--max-message-bytes", 20_000) as server:
        with Bare(server) as client:
            with pytest.raises(psycopg.OperationalError, match="max-connections is 1"):
                connect(server)
            start_endless(client)
            cancel(server, client.key)
            assert client.ask()[-2:] == ["ERROR 57014", "ready I"]
        with connect(server) as connection:
            assert one(connection, "SELECT len(%s)", ["x" * 19_000]) == 19_000
            with pytest.raises(psycopg.errors.ProgramLimitExceeded, match="20000 bytes"):
                connection.execute("SELECT len(%s)", ["x" * 5_000_000])
        with ExitStack() as strangers:
            for _ in range(1 + 128):
                strangers.enter_context(Bare(server, log_in=False))
            assert strangers.enter_context(Bare(server, log_in=False)).ask() == ["FATAL 53300"]


def test_clients_that_take_too_long_are_closed(tmp_path):
    limits = [f"--{name}-timeout-seconds=1" for name in ("login", "idle", "idle-in-transaction")]
    with Server(tmp_path / "db", *limits) as server, ExitStack() as clients:
        silent = clients.enter_context(Bare(server, log_in=False))
        idle, in_transaction, before_sync, deaf, busy = (
            clients.enter_context(Bare(server)) for _ in range(5)
        )
        in_transaction.ask(query("CREATE TABLE t (id INT)"))
        in_transaction.ask(query("BEGIN; INSERT INTO t VALUES (1)"))
        before_sync.send(parse("INSERT INTO t VALUES (2)"), bind(), execute(), message("H"))
        deaf.send(query(MANY_ROWS))
        assert busy.ask(query("SELECT pg_sleep(1.2)"))[-2] == "SELECT 1"
        assert busy.ask(query("FROM t"))[-2] == "SELECT 0"
        assert silent.ask() == ["FATAL 57014"]
        assert idle.ask() == ["FATAL 57P05"]
        assert in_transaction.ask() == ["FATAL 25P03"]
        assert before_sync.ask()[-1] == "FATAL 25P03"
        eventually(lambda: len(server.log("disconnected")) == 5)


def test_only_the_right_key_cancels_and_only_a_running_statement(server):
    with Bare(server) as client:
        cancel(server, client.key)
        client.send(query("SELECT pg_sleep(0.3)"))
        cancel(server, client.key[:4] + bytes(byte ^ 1 for byte in client.key[4:]))
        assert client.ask()[-2] == "SELECT 1"
        start_endless(client)
        cancel(server, client.key)
        assert client.ask()[-2:] == ["ERROR 57014", "ready I"]
        assert client.ask(query("SELECT 1"))[-2] == "SELECT 1"


def test_a_driver_cancels_a_write_and_nothing_is_written(admin):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(admin.execute, f"INSERT INTO t SELECT ({ENDLESS}) % 2")
        eventually(lambda: admin.cancel_safe() or running.done())
    assert isinstance(running.exception(), psycopg.errors.QueryCanceled)
    assert one(admin, "SELECT count(*) FROM t") == 0


def test_a_statement_timeout_holds_from_the_next_statement_of_its_message(admin):
    with pytest.raises(psycopg.errors.QueryCanceled, match="statement timeout"):
        admin.execute(
            "SET statement_timeout = 100; SELECT sum(hash(range)) FROM range(10000000000)"
        )


def test_a_statement_timeout_stops_a_query(admin):
    admin.execute("SET statement_timeout = '100ms'")
    with pytest.raises(psycopg.errors.QueryCanceled, match="statement timeout"):
        admin.execute(ENDLESS)


def test_a_client_that_vanishes_is_interrupted_and_rolled_back(server, admin):
    with Bare(server) as client:
        client.ask(query("BEGIN; INSERT INTO t VALUES (1)"))
        start_endless(client)
    (number,) = struct.unpack("!i", client.key[:4])
    eventually(lambda: number in [line["connection"] for line in server.log("disconnected")])
    assert one(admin, "SELECT count(*) FROM t") == 0


def test_slow_clients_and_heavy_queries_stall_no_others(server, admin):
    before = memory_bytes(server)
    with ExitStack() as clients:
        deaf, mumbling, *heavy = (clients.enter_context(Bare(server)) for _ in range(5))
        deaf.send(parse(MANY_ROWS), bind(), execute(), SYNC)
        assert [deaf.receive()[0] for _ in range(200_000)].count("D") == 199_998
        mumbling.send(query("SELECT 1")[:-3])
        for client in heavy:
            start_endless(client)
        for number in range(10):
            admin.execute("INSERT INTO t VALUES (%s)", [number])
        assert one(admin, "SELECT count(*) FROM t") == 10
        assert memory_bytes(server) - before < 100 << 20


def test_stopping_ends_every_session_and_keeps_what_was_committed(tmp_path):
    with ExitStack() as clients:
        with Server(tmp_path / "db") as server:
            idle, busy, deaf = (clients.enter_context(Bare(server)) for _ in range(3))
            stranger = clients.enter_context(Bare(server, log_in=False))
            idle.ask(query("CREATE TABLE t AS SELECT 1 id"))
            idle.ask(query("BEGIN; INSERT INTO t VALUES (2)"))
            deaf.send(query(MANY_ROWS))
            start_endless(busy)
        assert [client.ask()[-1] for client in (idle, busy, stranger)] == ["FATAL 57P01"] * 3
    with Server(tmp_path / "db") as server, connect(server) as connection:
        assert connection.execute("FROM t").fetchall() == [(1,)]
