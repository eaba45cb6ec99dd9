"""The interactive shell, on a pseudo-terminal."""

import os
import pty
import re
import select
import signal
import stat
import sys
import termios
import time
from pathlib import Path

import pytest

PROGRAM = Path(sys.executable).parent / "upwell"
PATIENCE_SECONDS = 30
UP, LEFT, CTRL_C, CTRL_D = "\x1b[A", "\x1b[D", "\x03", "\x04"

# pyarrow's threads make Python warn of any fork, though this one only calls exec.
pytestmark = pytest.mark.filterwarnings("ignore:.*use of forkpty:DeprecationWarning")


class Terminal:
    def __init__(self, home, *options):
        environment = {"HOME": str(home), "TERM": "xterm", "LC_ALL": "C"}
        self._pid, self._screen = pty.fork()
        if self._pid == 0:
            try:
                signal.signal(signal.SIGINT, signal.SIG_DFL)
                termios.tcsetwinsize(0, (24, 80))
                os.execve(PROGRAM, [PROGRAM, home / "db", *options], environment)
            finally:
                os._exit(127)
        self._unread = b""

    def type(self, keys):
        os.write(self._screen, keys.encode())

    def expect(self, pattern):
        """Returns what was printed, up to the end of the match."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (match := re.search(pattern.encode(), self._unread)):
            ready, _, _ = select.select([self._screen], [], [], max(deadline - time.monotonic(), 0))
            assert ready, f"{pattern!r} is not in {self._unread.decode()!r}"
            self._unread += os.read(self._screen, 65536)
        seen, self._unread = self._unread[: match.end()], self._unread[match.end() :]
        return seen.decode().replace("\r\n", "\n")

    def enter(self, keys):
        """Returns what was printed between Enter and the next prompt."""
        self.type(keys + "\r")
        self.expect(r"\n")
        return self.expect(r"(upwell\*?|\.\.\.)> ")

    def exit_status(self):
        pid, self._pid = self._pid, None
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

    def close(self):
        if self._pid:
            os.kill(self._pid, signal.SIGKILL)
            self.exit_status()
        os.close(self._screen)


@pytest.fixture
def open_shell(tmp_path):
    terminals = []

    def open_one(*options):
        terminals.append(Terminal(tmp_path, *options))
        terminals[-1].expect("upwell> ")
        return terminals[-1]

    yield open_one
    for terminal in terminals:
        terminal.close()


@pytest.fixture
def shell(open_shell):
    return open_shell()


def test_a_statement_runs_at_its_semicolon_and_is_timed(shell):
    assert shell.enter("SELECT 'a;") == "   ...> "
    assert shell.enter("b' AS x") == "   ...> "
    output = shell.enter(";")
    assert "│ a;\\nb │" in output
    assert re.search(r"1 row\nTime: [\d.]+ m?s\n", output)


def test_an_error_does_not_end_the_shell(shell):
    assert shell.enter("SELEC 1;").startswith("Error: ")
    assert "│ 42 │" in shell.enter("SELECT 6 * 7 AS x;")
    shell.type(CTRL_D)
    assert shell.exit_status() == 0


def test_editing_moves_by_characters_in_any_locale(shell):
    assert "│ 日x本 │" in shell.enter(f"SELECT '日本' AS x;{LEFT * 8}x")


def test_history_is_private_and_shared_by_shells(open_shell, tmp_path):
    first, second = open_shell(), open_shell()
    first.enter("SELECT 6 *")
    first.enter("7 AS é;")
    second.enter("SELECT 1;")
    history = tmp_path / ".local/state/upwell/history"
    assert stat.S_IMODE(history.stat().st_mode) == 0o600

    third = open_shell()
    third.type(UP + UP + "\r")
    third.expect("│ 42 │")


def test_secrets_stay_out_of_the_history_file(shell, tmp_path):
    for line in [
        "CREATE USER ana PASSWORD 'hunter2';",
        "SELECT 1; alter /* her */ user ana",
        "password 'hunter2';",
        "CRATE USER bo PASSWORD 'hunter2';",
        "CREATE SECRET s (TYPE http, BEARER_TOKEN 'hunter2');",
        "CREATE OR REPLACE TEMPORARY SECRET s (TYPE http, BEARER_TOKEN 'hunter2');",
    ]:
        shell.enter(line)
    shell.type(UP)
    shell.expect("TEMPORARY SECRET")
    shell.enter("")
    shell.enter("SELECT 'create user' AS password, 1 AS secret, 2 AS harmless;")
    history = (tmp_path / ".local/state/upwell/history").read_text()
    assert "hunter2" not in history
    assert "harmless" in history


def test_tab_completes_names_and_keywords(shell):
    shell.enter('CREATE TABLE Shipments (weight_kg INT, weight_lb INT, "größe cm" INT);')
    shell.enter("INSERT INTO shipments VALUES (11, 22, 33);")
    for keys, completed in [("sel", "SELECT"), (" grö", 'cm"'), (" + wei", "ght_")]:
        shell.type(keys + "\t")
        shell.expect(completed)
    shell.type("\t")
    shell.expect("weight_kg  weight_lb")
    shell.type("lb AS x FROM shi\t")
    shell.expect("Shipments")
    assert "│ 55 │" in shell.enter(";")


def test_tab_completes_functions_after_keywords(shell):
    shell.enter("CREATE MACRO freight_cost(x) AS x * 2;")
    for keys, completed in [
        ("SELECT regexp_rep", "lace"),
        ("(frei", "ght_cost"),
        ("(21)::TEXT, '4', '7') fro", "FROM"),  # Not from_hex or from_json.
    ]:
        shell.type(keys + "\t")
        shell.expect(completed)
    assert "│ 72 " in shell.enter(" range(1);")


def test_tab_completes_settings(shell):
    shell.enter("CREATE TABLE t AS SELECT 1 AS column_rank, 2 AS search_count;")
    shell.type("alter system set column_r\t")
    shell.expect(r"efresh\.enabled")
    assert "Error" not in shell.enter(" = true;")
    shell.type("ALTER SYSTEM RESET job_registry.arc\t")
    shell.expect("hive_")
    shell.type("\t")
    shell.expect("job_registry.archive_after_seconds  job_registry.archive_enabled")
    shell.expect("upwell> ")
    assert "Error" not in shell.enter("enabled;")
    shell.type("RESET search_p\t")
    shell.expect("ath")
    assert "Error" not in shell.enter(";")

    shell.enter("UPDATE t")
    shell.type("SET search_\t")
    shell.expect("count")
    assert "1 row changed" in shell.enter(" = 3;")


def test_tab_completes_system_views(shell):
    for keys, completed in [
        ("SELECT count(*) + 42 AS x FROM upw", "ell"),
        (".jo", "bs"),
        (", UPWELL.fre", "shness"),
    ]:
        shell.type(keys + "\t")
        shell.expect(completed)
    assert "│ 42 │" in shell.enter(";")


def test_tab_completes_commands(shell):
    shell.type(".t\t")
    shell.expect(r"\.tables  \.timer")
    shell.expect("upwell> ")
    shell.type("i\t")
    shell.expect("mer")
    assert "Error" not in shell.enter(" off")

    shell.enter("CREATE TABLE t AS SELECT 42 AS tally;")
    shell.enter("FROM t SELECT t")
    shell.type(".ta\t")
    shell.expect("lly")
    assert "│    42 │" in shell.enter(";")


def test_a_pasted_tab_stays_a_tab(shell):
    assert "│ sel\\tb │" in shell.enter("SELECT 'sel\tb' AS x;")


def test_tables_fit_the_terminal(shell):
    lines = shell.enter("SELECT range, repeat('x', 200) AS wide FROM range(100000);").splitlines()
    table = [line for line in lines if line.startswith("│")]
    assert {len(line) for line in table} == {80}
    assert len(table) == 42
    assert table[1].endswith("x… │")
    assert "40 of 100,000 rows (.rows 0 for all)" in lines


def test_ctrl_c_at_the_prompt_drops_the_statement(shell):
    shell.enter("SELECT 'unfinished")
    shell.type("more")
    shell.expect("more")
    shell.type(CTRL_C)
    shell.expect("upwell> ")
    assert "│ 42 │" in shell.enter("SELECT 6 * 7 AS x;")


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE t SET x = (SELECT max(hash(range) % 7)::INT FROM range(1e15::BIGINT))",
        "FROM range(1e15::BIGINT)",
    ],
)
def test_a_slow_statement_shows_progress_and_ctrl_c_stops_only_it(shell, statement):
    shell.enter("CREATE TABLE t AS SELECT 41 AS x;")
    shell.type(f"{statement};\r")
    shell.expect(r"(%|Running)  [\d.]+ m?s")
    shell.type(CTRL_C)
    assert "Interrupted." in shell.expect("upwell> ")
    assert "│ 41 │" in shell.enter("FROM t;")


def test_a_transaction_shows_in_the_prompt_and_is_reported_at_exit(shell):
    assert shell.enter("BEGIN;").endswith("upwell*> ")
    shell.type("quit\r")
    shell.expect("rolled back")
    assert shell.exit_status() == 1


def test_the_scheduler_runs(open_shell):
    shell = open_shell("--set", "column_refresh.enabled=true")
    shell.enter("CREATE TABLE t AS SELECT 6 AS x; ALTER TABLE t ADD COLUMN y AS x * 7;")
    deadline = time.monotonic() + PATIENCE_SECONDS
    while "│ 42 │" not in shell.enter("SELECT y FROM t;"):
        assert time.monotonic() < deadline
        time.sleep(0.05)
