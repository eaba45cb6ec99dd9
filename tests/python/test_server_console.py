"""The console, in Chromium."""

import http.server
import itertools
import re
import shutil
import threading

import pytest
from playwright.sync_api import expect, sync_playwright
from serving import ADMIN_PASSWORD, Server, eventually

import upwell

pytestmark = pytest.mark.filterwarnings("ignore::upwell.Notice")
expect.set_options(timeout=30_000)

SHOP = """
    CREATE TABLE orders AS FROM (VALUES (1, 3, 5), (2, 1, NULL)) v(id, quantity, price);
    ALTER TABLE orders ADD COLUMN total AS quantity * price;
    REFRESH COLUMN total ON orders;
    CREATE MATERIALIZED VIEW revenue AS SELECT sum(total) AS revenue FROM orders"""


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    assert program, "These tests need chromium on the PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


@pytest.fixture
def server(db, tmp_path):
    with Server(tmp_path / "db") as server:
        yield server


@pytest.fixture
def page(browser, server):
    """Fails the test if a script throws, breaks the policy, or asks another server for anything."""
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog))
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        page.on("request", lambda ask: ask.url.startswith(server.url) or faults.append(ask.url))
        page.goto(server.url)
        yield page
    assert faults == []


def log_in(page, user="admin", password=ADMIN_PASSWORD):
    page.get_by_label("User").fill(user)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Log in").click()


def open_tab(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()


def named(page, name):
    return page.get_by_text(name, exact=True)


def node(page, name):
    return page.locator(".node").filter(has=named(page, name))


def row(page, card, name):
    return page.get_by_role("region", name=card).locator("tr").filter(has=named(page, name))


def test_logging_in_and_out_and_losing_the_server(page, server):
    log_in(page, password="wrong")
    expect(page.get_by_role("alert")).to_have_text("The user or the password is wrong.")
    log_in(page)
    expect(page.locator("h1")).to_have_text("Nothing to keep fresh yet")
    assert page.evaluate("document.cookie") == ""
    page.get_by_role("button", name="Log out").click()
    log_in(page)
    expect(page.locator("h1")).to_be_visible()
    server.stop()
    expect(page.get_by_role("alert")).to_contain_text("may be out of date")


def test_the_first_page_says_what_is_behind_and_its_switches_mend_it(page, db):
    db.sql(SHOP)
    log_in(page)
    expect(page.locator("h1")).to_have_text("Everything is fresh")
    expect(page.locator(".graph path")).to_have_count(1)
    fresh_colour = node(page, "total").evaluate("node => getComputedStyle(node).background")

    db.sql("UPDATE orders SET quantity = 4")
    expect(page.locator("h1")).to_have_text("2 of 2 outputs are behind")
    expect(node(page, "total")).to_have_text(re.compile(r"Paused2 pending · lag \d+ s · runs by"))
    expect(node(page, "total")).not_to_have_css("background", fresh_colour)
    expect(row(page, "why", "orders.total")).to_contain_text("off for the whole database")

    page.get_by_role("button", name="Turn it on").click()
    expect(node(page, "total")).to_have_attribute("data-state", "fresh")
    expect(row(page, "why", "revenue")).to_contain_text("Its auto refresh is off.")
    page.get_by_role("switch", name="Auto refresh of revenue").click()
    expect(page.locator("h1")).to_have_text("Everything is fresh")
    assert db.sql("FROM revenue").fetchall() == [(20,)]

    db.sql("ALTER MATERIALIZED VIEW revenue SET auto_refresh_interval_seconds = 1800")
    db.sql("DELETE FROM orders")
    expect(row(page, "why", "revenue")).to_contain_text(re.compile("its interval.*in 30 min"))


def test_a_job_shows_its_progress_and_can_be_canceled_and_retried(page, db, tmp_path):
    @upwell.function(batch_size=1, workers=1)
    def gated(folder: str, row: int) -> int:
        """Only the first call returns before the gate opens."""
        import time
        from pathlib import Path

        while Path(folder, "called").exists() and not Path(folder, "gate").exists():
            time.sleep(0.02)
        Path(folder, "called").touch()
        return row

    db.create_function(gated)
    db.sql("CREATE TABLE t AS SELECT ? AS folder, i FROM range(3) r(i)", [str(tmp_path)])
    db.sql("ALTER TABLE t ADD COLUMN passed AS gated(folder, i)")
    log_in(page)
    page.get_by_role("button", name="Refresh", exact=True).click()
    expect(node(page, "passed")).to_have_attribute("data-state", "running")
    open_tab(page, "Jobs")
    running = row(page, "Under way", "t.passed")
    expect(running).to_contain_text("1 of 3 rows")
    expect(running.get_by_role("progressbar")).to_have_js_property("value", 1)
    running.get_by_role("button", name="Cancel").click()
    ended = row(page, "Recently ended", "t.passed")
    expect(ended).to_contain_text("Canceled")

    (tmp_path / "gate").touch()
    ended.get_by_role("button", name="Retry").click()
    expect(ended.first).to_contain_text("Succeeded2 rows")
    expect(page.get_by_role("button", name="Retry")).to_have_count(0)


def test_names_values_and_errors_are_text(page, db):
    markup = "<img src=x onerror=alert(1)>"
    table, column = f"{markup}.&page=jobs#%\"'", "__proto__ </td>\\ 🌊"
    quoted_table, quoted_column = ('"' + name.replace('"', '""') + '"' for name in (table, column))
    db.sql(f"CREATE TABLE {quoted_table} (word TEXT, big BIGINT)")
    db.sql(f"INSERT INTO {quoted_table} SELECT ?, 9007199254740993 FROM range(12)", [markup])
    db.sql(f"ALTER TABLE {quoted_table} ADD COLUMN {quoted_column} AS word::INTEGER")
    log_in(page)
    page.get_by_role("button", name="Refresh", exact=True).click()
    expect(node(page, column)).to_have_attribute("data-state", "failed")

    node(page, column).click()
    panel = page.get_by_role("complementary")
    expect(panel.locator("h2")).to_have_text(f"{table}.{column}")
    expect(panel.locator(".error").first).to_contain_text(markup)
    panel.get_by_role("switch").click()
    expect(panel.get_by_role("switch")).not_to_be_checked()
    panel.get_by_role("button", name="Retry").click()
    eventually(lambda: len(db.sql("FROM upwell.jobs WHERE rows_failed = 12").fetchall()) == 2)

    panel.get_by_role("link", name="Rows and versions").click()
    expect(page.locator("h1")).to_have_text(table)
    cells = page.locator(".rows tbody tr").first.locator("td")
    expect(cells).to_have_text([markup, "9007199254740993", "failed"])
    expect(page.locator("main img")).to_have_count(0)
    open_tab(page, "Jobs")
    expect(row(page, "Recently ended", f"{table}.{column}").first).to_contain_text(markup)
    expect(page.locator("main img")).to_have_count(0)


def test_a_reader_sees_a_tables_rows_and_versions_and_no_more(page, db):
    db.sql(SHOP)
    db.sql("CREATE USER ana PASSWORD 'a'; GRANT READER ON TABLE orders TO ana")
    log_in(page, "ana", "a")
    expect(page.locator(".node .name")).to_have_text(["orders", "total"])
    open_tab(page, "Tables")
    expect(page.locator(".list .name")).to_have_text(["orders"])
    page.get_by_role("link", name="orders").click()
    expect(page.locator(".rows td")).to_have_text(["1", "3", "5", "15", "2", "1", "NULL", "NULL"])
    expect(page.get_by_role("switch")).to_be_disabled()
    expect(page.get_by_role("button", name="Refresh")).to_be_disabled()

    db.sql("UPDATE orders SET price = 6 WHERE id = 1")
    expect(page.locator(".rows td").nth(3)).to_have_text("pending")
    operations = page.get_by_role("region", name="Versions").locator("[data-label=Operation]")
    expect(operations).to_have_text(["update", "refresh", "alter", "create"])
    db.sql("DROP USER ana")
    expect(page.get_by_role("button", name="Log in")).to_be_visible()


def test_a_large_graph_has_no_overlaps_and_can_be_narrowed(page, db):
    db.sql(SHOP)
    db.sql("CREATE MATERIALIZED VIEW v0 AS SELECT id FROM orders")
    for i in range(1, 30):
        sources = f"FROM v{i // 3} UNION FROM v{i // 7}"
        db.sql(f"CREATE MATERIALIZED VIEW v{i} AS {sources}")
    log_in(page)
    expect(page.locator(".box")).to_have_count(32)
    expect(page.locator(".facts")).to_have_count(0)
    boxes = page.locator(".box").evaluate_all(
        "all => all.map(e => e.getBoundingClientRect().toJSON())"
    )
    for a, b in itertools.combinations(boxes, 2):
        assert a["left"] != b["left"] or a["bottom"] < b["top"] or b["bottom"] < a["top"]

    search = page.get_by_role("searchbox")
    search.press_sequentially("V9")
    expect(page.locator(".node .name")).to_have_text(["orders", "v0", "v1", "v3", "v9"])
    db.sql("INSERT INTO orders VALUES (3, 1, 1)")
    expect(node(page, "v9")).to_have_attribute("data-state", "paused")
    expect(node(page, "v9")).to_contain_text("lag")
    expect(search).to_be_focused()

    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_page_of_another_origin_can_neither_act_nor_frame_it(page, server, db):
    db.sql(SHOP)
    log_in(page)
    expect(page.locator("h1")).to_be_visible()

    class Neighbour(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(f'<iframe src="{server.url}"></iframe>'.encode())

    # Another port of the same host is the hard case, since it gets the cookie sent.
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Neighbour) as neighbour:
        threading.Thread(target=neighbour.serve_forever, args=[0.01], daemon=True).start()
        other = page.context.new_page()
        other.goto(f"http://127.0.0.1:{neighbour.server_port}/")
        neighbour.shutdown()
    assert other.frames[1].url.startswith("chrome-error:")
    other.evaluate(
        """url => fetch(url, {method: "POST", mode: "no-cors", credentials: "include",
                              body: '{"enabled": true}'}).catch(() => {})""",
        server.url + "api/column-refresh",
    )
    assert [line["status"] for line in server.log("http_request_refused")] == [403]
    assert server.log("console_action") == []
