"""Runs the `sql` and `python` snippets of the README and docs/.

- A page's snippets run in order, in an empty folder, and share their Python names.
- SQL runs in the database that the page's Python last connected to, or else in a new one.
- A comment that ends a line starting with `print(`, `SELECT` or `FROM` is that line's result.
- A page that logs in to 127.0.0.1 gets `upwell serve`, with what SERVED makes.
- A snippet that matches NEEDS_OUTSIDE is skipped, and pytest lists it so.
"""

import contextlib
import re
from pathlib import Path

import pytest
from serving import Server

import upwell

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SNIPPET = re.compile(r"^```(sql|python)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
NEEDS_OUTSIDE = re.compile(r"postgresql://|s3://|executor\W+ray")
SERVED = """
    CREATE TABLE orders AS SELECT 2 AS id, 1 AS quantity, 10 AS price;
    CREATE MATERIALIZED VIEW revenue AS SELECT sum(quantity * price) AS revenue FROM orders;
    CREATE USER ana PASSWORD 'correct horse';
    GRANT WRITER ON WORKSPACE home TO ana
"""


def cases():
    """One for each page that has snippets to run, and a skipped one for each of the others."""
    for page in PAGES:
        text, snippets = page.read_text(), []
        for match in SNIPPET.finditer(text):
            line = text.count("\n", 0, match.start(2)) + 1
            if outside := NEEDS_OUTSIDE.search(match[2]):
                skip = pytest.mark.skip(reason=f"{page.name}:{line} needs {outside[0]}")
                yield pytest.param(page, [], marks=skip, id=f"{page.name}:{line}")
            else:
                snippets.append((line, *match.groups()))
        if snippets:
            yield pytest.param(page, snippets, id=page.name)


def run_sql(db, code):
    for statement, comment in re.findall(r"(.*?;) *(?:-- ([^\n]*))?\n", code, re.DOTALL):
        rows = db.sql(statement).fetchall()
        if comment and statement.lstrip().startswith(("SELECT", "FROM")):
            spelled = (["NULL" if value is None else str(value) for value in row] for row in rows)
            assert "; ".join(map(", ".join, spelled)) == comment, statement


@pytest.mark.filterwarnings("ignore::upwell.Notice")
@pytest.mark.parametrize(("page", "snippets"), list(cases()))
def test_snippets_run_and_give_what_they_say(page, snippets, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    names, folder, db = {"__name__": "__main__"}, "db", None
    with contextlib.ExitStack() as stack:
        if any("127.0.0.1" in code for _, _, code in snippets):
            stack.enter_context(upwell.connect("served")).sql(SERVED)
            monkeypatch.setenv("PGPORT", str(stack.enter_context(Server("served")).port))
            monkeypatch.setenv("PGPASSWORD", "correct horse")

        for line, language, code in snippets:
            if language == "sql":
                assert re.search(r"; *(--.*)?\n\Z", code), f"line {line}: the last ; is missing"
                db = db or stack.enter_context(upwell.connect(folder, scheduler=False))
                run_sql(db, code)
                continue
            # The blank lines make a traceback point into the page.
            exec(compile("\n" * (line - 1) + code, page, "exec"), names)
            printed = capfd.readouterr().out.splitlines()
            for expected in re.findall(r"^ *print\(.*\)  # (.*)", code, re.MULTILINE):
                assert expected in printed
            for value in names.values():
                if isinstance(value, upwell.Connection):
                    stack.enter_context(value)
                    folder, db = value.path, None
