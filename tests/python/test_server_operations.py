"""Starting, configuring, watching and stopping `upwell serve`."""

import re
import signal
import socket
import subprocess

import psycopg
import pytest
from prometheus_client.parser import text_string_to_metric_families
from serving import (
    ADMIN_PASSWORD,
    PROGRAM,
    Server,
    basic,
    environment,
    eventually,
    make_certificate,
)

import upwell


@pytest.fixture
def directory(tmp_path):
    return tmp_path / "db"


def refusal(directory, *flags, admin_password=ADMIN_PASSWORD, status=1):
    ports = [f"{flag}=0" for flag in ("--port", "--http-port") if flag not in flags]
    finished = subprocess.run(
        [PROGRAM, "serve", directory, *ports, *map(str, flags)],
        env=environment(admin_password),
        capture_output=True,
        text=True,
        timeout=30,
    )
    assert (finished.returncode, finished.stdout) == (status, "")
    return finished.stderr


def accepts(server, password):
    return server.request("/metrics", headers=basic("admin", password)).status == 200


def metrics(server, *login):
    """Maps each sample's name and label values to its value."""
    response = server.request("/metrics", headers=basic(*login))
    assert response.status == 200, response.text
    return {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(response.text)
        for sample in family.samples
    }


def test_the_first_start_shows_a_password_once(directory):
    with Server(directory, admin_password=None) as server:
        password = re.search(r"Password: (\w{24})\n", server.output())[1]
        assert accepts(server, password)
        assert not accepts(server, "")
        assert server.log("listening")[0]["host"] == "127.0.0.1"
    assert password not in server.log_text()
    with Server(directory, admin_password=None) as server:
        assert server.output() == ""
        assert accepts(server, password)
    with Server(directory, admin_password="from: the environment") as server:
        assert server.output() == ""
        assert accepts(server, "from: the environment")
        assert not accepts(server, password)


def test_an_admin_is_made_beside_users_that_exist(directory):
    with upwell.connect(directory, scheduler=False) as db:
        db.sql("CREATE USER ana PASSWORD 'a'")
    with Server(directory, admin_password=None) as server:
        assert accepts(server, server.output().split()[-1])


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--host 0.0.0.0", 1, "without TLS"),
        ("--host ::", 1, "without TLS"),
        ("--tls-certificate a.crt", 1, "both"),
        ("--tls-certificate absent.crt --tls-key absent.key", 1, "absent.crt: No such file"),
        ("--port 65536", 2, "--port"),
        ("--http-timeout-seconds 0", 2, "--http-timeout-seconds"),
        ("--config absent.toml", 2, "absent.toml"),
        ("--read-only", 2, "--read-only"),
    ],
)
def test_bad_options_are_refused_before_anything_is_made(directory, flags, status, message):
    assert message in refusal(directory, *flags.split(), status=status)
    assert not directory.exists()


def test_an_empty_password_and_a_wrong_key_are_refused(directory, tmp_path):
    assert "UPWELL_ADMIN_PASSWORD is empty" in refusal(directory, admin_password="")
    (tmp_path / "other").mkdir()
    certificate, key = make_certificate(tmp_path)[0], make_certificate(tmp_path / "other")[1]
    assert str(key) in refusal(directory, "--tls-certificate", certificate, "--tls-key", key)


def test_a_port_in_use_is_refused_and_shows_no_password(directory, tmp_path):
    with Server(tmp_path / "first") as first:
        for ports in [(first.port, 0), (0, first.http_port)]:
            flags = ["--port", ports[0], "--http-port", ports[1]]
            assert "already in use" in refusal(directory, *flags, admin_password=None)


def test_a_certificate_puts_both_ports_behind_tls(directory, tmp_path):
    certificate, key = make_certificate(tmp_path)
    with Server(directory, "--tls-certificate", certificate, "--tls-key", key) as server:
        assert server.url.startswith("https://")
        assert accepts(server, ADMIN_PASSWORD)
        with socket.create_connection(("127.0.0.1", server.http_port)) as plain:
            plain.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert b"HTTP" not in plain.makefile("rb").read()
        login = f'{{"user": "admin", "password": "{ADMIN_PASSWORD}"}}'
        response = server.request("/api/login", login, {"Origin": server.url.rstrip("/")})
        assert re.fullmatch("__Host-.*; Secure", response.headers["Set-Cookie"])
        with connect(server, sslmode="verify-full", sslrootcert=str(certificate)) as client:
            assert client.pgconn.ssl_in_use


def connect(server, password=ADMIN_PASSWORD, **options):
    return psycopg.connect(
        host="127.0.0.1",
        port=server.port,
        user="admin",
        password=password,
        dbname="home",
        autocommit=True,
        **options,
    )


def test_the_file_gives_what_the_command_line_does_not(directory, tmp_path):
    config = tmp_path / "upwell.toml"
    config.write_text(
        """# The fixture's --port wins over this one.
        port = 1
        http_name = ["a.example", "b.example"]
        max-connections = 1

        [settings]
        column_refresh.enabled = true
        "history.retain_seconds" = 60
        write.update_mode = "rows"
        """
    )
    with Server(directory, "--config", config, "--set", "write.update_mode=cells") as server:
        assert server.port != 1
        assert server.request("/", headers={"Host": "b.example"}).status == 200
        with connect(server) as client:
            settings = dict(client.execute("SELECT name, value FROM upwell.settings"))
            with pytest.raises(psycopg.OperationalError, match="onnections"):
                connect(server)
    assert settings["column_refresh.enabled"] == settings["functions.run_stored"] == "true"
    assert settings["history.retain_seconds"] == "60"
    assert settings["write.update_mode"] == "cells"


@pytest.mark.parametrize(
    ("text", "status", "message"),
    [
        ("prot = 1", 2, "unknown key prot"),
        ("[tls]\nkey = 'a'", 2, "unknown key tls.key"),
        ("max_connections = 'many'", 2, "max-connections"),
        ("[settings]\nnothing = 1", 1, "nothing"),
    ],
)
def test_a_mistake_in_the_file_is_named(directory, tmp_path, text, status, message):
    (tmp_path / "upwell.toml").write_text(text)
    assert message in refusal(directory, "--config", tmp_path / "upwell.toml", status=status)


def test_the_scheduler_runs_stored_functions_which_cannot_see_the_password(directory):
    @upwell.function
    def variable(name: str) -> str:
        import os

        return os.environ.get(name, "unset")

    with upwell.connect(directory, scheduler=False) as db:
        db.create_function(variable)
        db.sql("ALTER SYSTEM SET column_refresh.enabled = true")
        db.sql("CREATE TABLE t AS SELECT 'UPWELL_ADMIN_PASSWORD' AS name")
        db.sql("ALTER TABLE t ADD COLUMN found AS variable(name)")
        with Server(directory):
            eventually(lambda: db.sql("FROM upwell.freshness WHERE is_fresh").fetchall())
        assert db.sql("SELECT found FROM t").fetchall() == [("unset",)]


def test_metrics_give_lag_and_failures_of_what_the_user_may_read(directory):
    odd, quoted = 'home.main.a"b\\c\n}', '"a""b\\c\n}"'
    with Server(directory) as server, connect(server) as client:
        client.execute(f"""
            CREATE TABLE {quoted} AS SELECT 'x' AS word FROM range(20);
            ALTER TABLE {quoted} ADD COLUMN number AS word::INTEGER;
            CREATE TABLE t AS SELECT 1 AS i""")
        # A view made in the transaction that wrote its source has no version to count from.
        client.execute("""
            CREATE MATERIALIZED VIEW v AS SELECT sum(i) AS total FROM t;
            CREATE USER ana PASSWORD 'pass:wörd'; GRANT READER ON TABLE v TO ana""")
        client.execute("INSERT INTO t VALUES (2), (3)")
        with pytest.raises(psycopg.Error, match="failed"):
            client.execute(f"REFRESH COLUMN number ON {quoted}")

        seen = metrics(server)
        assert seen["upwell_connections",] == 1
        assert seen["upwell_jobs", "in_progress"] == 0
        assert seen["upwell_output_fresh", "home.main.v", ""] == 0
        assert seen["upwell_output_pending_rows", "home.main.v", ""] == 2
        assert seen["upwell_output_lag_seconds", "home.main.v", ""] > 0
        assert seen["upwell_output_failed_jobs", "home.main.v", ""] == 0
        assert seen["upwell_output_failed_rows", odd, "number"] == 20
        assert seen["upwell_output_consecutive_failures", odd, "number"] == 1
        tables = {key[1] for key in metrics(server, "ana", "pass:wörd") if "output" in key[0]}
        assert tables == {"home.main.v"}

        client.execute(f"UPDATE {quoted} SET word = '1'")
        client.execute(f"REFRESH COLUMN number ON {quoted}")
        client.execute("REFRESH MATERIALIZED VIEW v")
        seen = metrics(server)
        assert seen["upwell_output_lag_seconds", "home.main.v", ""] == 0
        assert seen["upwell_output_failed_jobs", odd, "number"] == 1
        assert seen["upwell_output_consecutive_failures", odd, "number"] == 0

        for headers in [{}, basic("ana", "no"), basic("no one"), {"Authorization": "Basic ==!"}]:
            response = server.request("/metrics", headers=headers)
            assert response.status == 401
            assert response.headers["WWW-Authenticate"].startswith("Basic")
        assert server.request("/healthz").text == "ok\n"


def test_the_log_is_json_and_has_no_secrets(directory):
    with Server(directory) as server, connect(server) as client:
        client.execute("CREATE USER ana PASSWORD 'secret one'")
        with pytest.raises(psycopg.Error):
            client.execute("CREATE USER bo PASSWORD PASSWORD 'secret two'")
        with pytest.raises(psycopg.OperationalError):
            connect(server, "secret three")
        server.request("/metrics?secret", headers=basic("secret four", "secret five"))
    lines = server.log()
    assert len(lines) == len(server.log_text().splitlines())
    assert all(re.fullmatch(r"[-\d]{10}T[:\d]{8}\.\d{3}Z", line["time"]) for line in lines)
    assert [line["level"] for line in server.log("http_login_failed")] == ["warning"]
    assert "secret" not in server.log_text()
    assert ADMIN_PASSWORD not in server.log_text()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_it_cleanly_whatever_is_under_way(directory, how):
    with Server(directory, "--http-timeout-seconds", 3600) as server:
        client = connect(server)
        client.execute("CREATE TABLE t AS SELECT 1::BIGINT AS n")
        client.execute("CREATE MATERIALIZED VIEW v AS SELECT sum(i) FROM t, range(n) r(i)")
        client.execute("UPDATE t SET n = 1000000000000000")
        client.execute("REFRESH MATERIALIZED VIEW v WITH (wait = false)")
        eventually(
            lambda: client.execute("FROM upwell.jobs WHERE state = 'in_progress'").fetchall()
        )
        client.execute("BEGIN")
        client.execute("INSERT INTO t VALUES (3)")
        with socket.create_connection(("127.0.0.1", server.http_port)) as slow:
            slow.sendall(b"GET /heal")
            assert server.request("/healthz").status == 200
            assert server.stop(how) == 0
        client.close()
    assert server.log()[-1]["event"] == "stopped"
    with upwell.connect(directory, scheduler=False) as db:
        assert db.sql("FROM t").fetchall() == [(10**15,)]
        assert db.sql("SELECT state FROM upwell.jobs WHERE job_id = 2").fetchall() == [("queued",)]
