"""The HTTP port's limits, logins and guards."""

import contextlib
import json
import select
import socket

import pytest
from serving import ADMIN_PASSWORD, Server, basic, eventually

import upwell

pytestmark = pytest.mark.filterwarnings("ignore::upwell.Notice")

READS = ["/api/overview", "/api/details?table=home.main.t", "/api/rows?table=home.main.t"]
SWITCH_OFF = {"table": "home.main.t", "column": "j", "enabled": False}
ACTIONS = {
    "/api/auto-refresh": SWITCH_OFF,
    "/api/refresh": {"table": "home.main.t", "column": "j", "retry_failed": True},
    "/api/column-refresh": {"enabled": True},
    "/api/cancel": {"job": 1},
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    # A test that waited for this time-out would fail first.
    with Server(tmp_path_factory.mktemp("http") / "db", "--http-timeout-seconds", 3600) as server:
        yield server


@pytest.fixture(scope="module")
def db(server):
    with upwell.connect(server.directory, scheduler=False) as db:
        db.sql("""
            CREATE TABLE t AS SELECT 1 AS i; ALTER TABLE t ADD COLUMN j AS i + 1;
            CREATE TABLE hidden AS SELECT 1 AS i;
            CREATE MATERIALIZED VIEW hidden_view AS SELECT j FROM t, hidden;
            CREATE USER ana PASSWORD 'a'; GRANT READER ON TABLE t TO ana""")
        yield db


class Visitor:
    def __init__(self, server, user="admin", password=ADMIN_PASSWORD):
        self.server = server
        self.headers = {"Origin": server.url.rstrip("/")}
        self.cookie = self.ask("/api/login", {"user": user, "password": password}).headers[
            "Set-Cookie"
        ]
        self.headers["Cookie"] = "other=1; " + self.cookie.split(";")[0]

    def ask(self, path, body=None, **headers):
        headers = {k: v for k, v in (self.headers | headers).items() if v is not None}
        return self.server.request(path, None if body is None else json.dumps(body), headers)

    def is_logged_in(self):
        return self.ask("/api/overview").status == 200


def is_switched_on(db):
    query = "SELECT auto_refresh_enabled FROM upwell.freshness WHERE column_name = 'j'"
    return db.sql(query).fetchall() == [(True,)]


def exchange(server, request):
    with socket.create_connection(("127.0.0.1", server.http_port), timeout=30) as client:
        client.sendall(request)
        return client.makefile("rb").read().decode()


def test_nothing_is_shown_or_done_without_a_login(server, db):
    visitor = Visitor(server)
    assert "HttpOnly; SameSite=Strict" in visitor.cookie
    forged = visitor.headers["Cookie"][:-1] + "!"
    for headers in [{"Cookie": None}, {"Cookie": forged}, {"Cookie": None, **basic()}]:
        for path, body in [*dict.fromkeys(READS).items(), *ACTIONS.items()]:
            assert visitor.ask(path, body, **headers).status == 401
    assert is_switched_on(db)


def test_every_request_has_the_users_own_rights(server, db):
    ana = Visitor(server, "ana", "a")
    assert [ana.ask(path).status for path in READS] == [200] * 3
    assert "hidden" in Visitor(server).ask("/api/overview").text
    assert "hidden" not in ana.ask("/api/overview").text
    for report in ["details", "rows"]:
        assert ana.ask(f"/api/{report}?table=home.main.hidden").status == 404
    for path, body in ACTIONS.items():
        response = ana.ask(path, body)
        # Job 1 made a view that she may not know of.
        assert response.status in ((400, 403) if "cancel" in path else (403,))
    assert is_switched_on(db)


def test_a_login_ends_with_a_logout_a_new_password_or_a_dropped_user(server, db):
    db.sql("CREATE USER bo PASSWORD 'one'")
    first, second = Visitor(server, "bo", "one"), Visitor(server, "bo", "one")
    first.ask("/api/logout", {})
    assert (first.is_logged_in(), second.is_logged_in()) == (False, True)
    db.sql("ALTER USER bo PASSWORD 'two'")
    third = Visitor(server, "bo", "two")
    assert (second.is_logged_in(), third.is_logged_in()) == (False, True)
    db.sql("DROP USER bo; CREATE USER bo PASSWORD 'two'")
    assert not third.is_logged_in()


def test_a_user_keeps_the_newest_32_logins(server, db):
    admin = Visitor(server)
    logins = [Visitor(server, "ana", "a") for _ in range(33)]
    assert [who.is_logged_in() for who in [admin, *logins[:2]]] == [True, False, True]


def test_another_origin_cannot_act_or_read(server, db):
    visitor = Visitor(server)
    for origin in [None, "null", "http://other.example", f"http://127.0.0.1:{server.port}"]:
        assert visitor.ask("/api/auto-refresh", SWITCH_OFF, Origin=origin).status == 403
        login = {"user": "ana", "password": "a"}
        assert visitor.ask("/api/login", login, Origin=origin).status == 403
    assert (
        visitor.ask("/api/overview", Origin=None, **{"Sec-Fetch-Site": "same-site"}).status == 403
    )
    assert visitor.ask("/api/auto-refresh").status == 404
    rebound = {"Host": "other.example", "Origin": "http://other.example"}
    assert visitor.ask("/api/auto-refresh", SWITCH_OFF, **rebound).status == 421
    assert is_switched_on(db)


@pytest.mark.parametrize(
    ("host", "status"),
    [("LOCALHOST:1", 200), ("[::1]:8432", 200), ("localhost.example", 421), ("", 421)],
)
def test_only_its_own_host_names_are_answered(server, host, status):
    response = server.request("/", headers={"Host": host})
    assert response.status == status
    assert "default-src 'none'" in response.headers["Content-Security-Policy"]
    assert server.request("/healthz", headers={"Host": host}).status == 200


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("/api/refresh", "", 400),
        ("/api/refresh", "[]", 400),
        ("/api/refresh", "[" * 5000, 400),
        ("/api/login", '{"user": 1, "password": null}', 400),
        ("/api/cancel", '{"job": "1; DROP TABLE t"}', 400),
        ("/api/refresh", '{"table": "t; DROP TABLE t", "column": null}', 404),
        ("/api/auto-refresh", json.dumps(SWITCH_OFF | {"column": 'j" SET x = 1; --'}), 400),
        ("/api/auto-refresh", json.dumps(SWITCH_OFF | {"enabled": "false"}), 400),
        ("/api/rows?table=%ff%00", None, 400),
        ("/../CMakeLists.txt", None, 404),
        ("/api/absent", "{}", 404),
        ("/", "{}", 404),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_gets_an_error(server, db, path, body, status):
    response = server.request(path, body, Visitor(server).headers)
    assert response.status == status
    assert json.loads(response.text)["error"]


@pytest.mark.parametrize(
    ("request_bytes", "status"),
    [
        (b"POST /api/login HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n", 413),
        (b"POST /api/login HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n", 411),
        (b"GET /" + b"x" * 9000 + b" HTTP/1.1\r\n\r\n", 414),
        (b"GET /" + b"x" * 40000, 431),
        (b"GET / HTTP/1.1\r\n" + (b"A: " + b"x" * 8000 + b"\r\n") * 4, 431),
        (b"DELETE / HTTP/1.1\r\n\r\n", 405),
        (b"nonsense\r\n\r\n", 400),
    ],
    ids=["body", "chunks", "path", "line", "headers", "method", "nonsense"],
)
def test_a_request_past_a_limit_is_refused_without_waiting_for_the_rest(
    server, request_bytes, status
):
    assert exchange(server, request_bytes).startswith(f"HTTP/1.1 {status} ")


def test_connections_past_the_limit_are_told_so(tmp_path):
    flags = ["--http-max-connections", 3, "--http-timeout-seconds", 3600]
    with Server(tmp_path / "db", *flags) as server, contextlib.ExitStack() as idle:
        address = ("127.0.0.1", server.http_port)
        clients = [idle.enter_context(socket.create_connection(address)) for _ in range(2)]
        assert server.request("/healthz").status == 200
        clients += [idle.enter_context(socket.create_connection(address)) for _ in range(2)]
        # Each is counted by a thread of its own, so any of them may be the one too many.
        refused = select.select(clients, [], [], 30)[0][0].makefile().read()
        assert refused.startswith("HTTP/1.1 503 ")
        assert "--http-max-connections" in refused
        idle.close()
        eventually(lambda: server.request("/healthz").status == 200)


def test_slow_requests_queries_and_logins_run_out_of_time(tmp_path):
    with upwell.connect(tmp_path / "db", scheduler=False) as db:
        db.sql("CREATE VIEW endless AS SELECT sum(i) FROM range(1000000000000000) r(i)")
    with Server(tmp_path / "db", "--http-timeout-seconds", 0.5) as server:
        with socket.create_connection(("127.0.0.1", server.http_port)) as slow:
            slow.sendall(b"GET /")
            while not select.select([slow], [], [], 0.1)[0]:
                slow.sendall(b"x")
            assert slow.recv(100).startswith(b"HTTP/1.1 408 ")
        response = Visitor(server).ask("/api/rows?table=home.main.endless")
        assert response.status == 503
        assert "--http-timeout-seconds" in response.text
    with Server(tmp_path / "db", "--console-login-seconds", 0.001) as server:
        visitor = Visitor(server)
        eventually(lambda: not visitor.is_logged_in())
