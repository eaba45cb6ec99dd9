"""Random histories, checked after each step against plain DuckDB tables.

UPWELL_MODEL_SEEDS=100:200 runs other seeds. A failure prints every statement that led to it.
"""

import itertools
import os
import random
from dataclasses import replace

import pytest
from model_oracle import Oracle
from model_writes import FIRST_COLUMNS, WIDER, Generator

import upwell

pytestmark = pytest.mark.filterwarnings("ignore::upwell.Notice")

SEEDS = range(*map(int, os.environ.get("UPWELL_MODEL_SEEDS", "0:6").split(":")))

# In dependency order. {t} is the first table.
VIEWS = {
    "by_a": "SELECT {a} AS g, count(*) AS n, sum({twice}) AS total FROM {t} GROUP BY 1",
    "picked": "SELECT {k} AS id, {s} AS text, {label} AS shown FROM {t} WHERE {k} % 3 = 0",
    "overall": "SELECT sum(n) AS n, max(total) AS total FROM {by_a}",
}


class Subject:
    """A table under test, with every retained version whose contents are known."""

    def __init__(self, table):
        self.now = table
        self.version = 0
        self.history = {}
        self.tags = {}
        self.row_scope = False


class Model:
    def __init__(self, path, seed, large):
        self.path = path
        self.random = random.Random(seed)
        self.generate = Generator(self.random, large)
        self.oracle = Oracle()
        self.names = (f"n{number}" for number in itertools.count())
        self.settings = {
            "column_refresh.enabled": True,
            "write.update_mode": ["auto", "rows", "cells"][seed % 3],
        }
        self.open()
        self.subjects = [self.create_table(name) for name in ("first_table", "second_table")]
        self.views = {}
        for name, query in VIEWS.items():
            definition = self.subjects[0].now.for_upwell(query.replace("{by_a}", "by_a"))
            options = "WITH (auto_refresh_enabled = true)"
            self.sql(f"CREATE MATERIALIZED VIEW {name} {options} AS {definition}")
            self.recompute_view(name)

    def open(self):
        """Two openings, each with its own snapshots and cache, as two processes would have."""
        self.connections = [
            upwell.connect(self.path, scheduler=False, settings=self.settings) for _ in range(2)
        ]

    def close(self):
        for connection in self.connections:
            connection.close()

    def sql(self, statement, on=0):
        print(f"[{on}] {statement};")
        return self.connections[on].sql(statement)

    def create_table(self, name):
        subject = Subject(self.oracle.create(name, FIRST_COLUMNS))
        table = subject.now
        plain = ", ".join(declaration(table, table.columns[key]) for key in table.plain)
        self.sql(f"CREATE TABLE {name} ({plain})")
        for key in table.computed:
            self.sql(f"ALTER TABLE {name} ADD COLUMN {declaration(table, table.columns[key])}")
        self.record(subject, table, 1 + len(table.computed))
        self.write(subject, self.generate.insert(table, self.generate.large))
        return subject

    def record(self, subject, table, new_versions=None):
        """Note a commit. Maintenance and refreshes may make any number of versions."""
        version = self.connections[1].open_table(table.name).version
        if new_versions is not None:
            assert version == subject.version + new_versions
        subject.now, subject.version = table, version
        subject.history[version] = table

    def run(self, steps):
        actions = {
            self.write: 12,
            self.transaction: 5,
            self.change_schema: 4,
            self.refresh_column: 5,
            self.refresh_view: 2,
            self.run_due: 1,
            self.optimize: 2,
            self.vacuum: 1,
            self.tag: 1,
            self.restore: 2,
            self.set_option: 2,
            self.reopen: 1,
        }
        for action in self.random.choices(list(actions), list(actions.values()), k=steps):
            subject = self.random.choice(self.subjects)
            self.random.shuffle(self.connections)
            action(subject)
            self.check_present(subject)
            self.check_changes(subject)
        self.reopen(None)
        for subject in self.subjects:
            self.check_present(subject)
            self.check_history(subject)
        self.check_views()
        assert self.connections[0].verify() == []

    # Actions. Those that take `on` also run beside an open transaction.

    def write(self, subject, write=None, on=0):
        write = write or self.generate.write(subject.now)
        after, count = self.oracle.write(subject.now, write.template)
        assert self.sql(subject.now.for_upwell(write.template), on).rowcount == count
        self.record(subject, after, min(count, 1))

    def transaction(self, subject):
        self.sql("BEGIN")
        tables = {each: each.now for each in self.subjects}
        writes = {each: [] for each in self.subjects}
        changed = set()
        for _ in range(self.random.randint(1, 4)):
            target = self.random.choice([subject, *self.subjects])
            write = self.generate.write(tables[target])
            tables[target], count = self.oracle.write(tables[target], write.template)
            assert self.sql(tables[target].for_upwell(write.template)).rowcount == count
            writes[target].append(write)
            if count:
                changed.add(target)

        must_conflict = may_conflict = False
        for _ in range(self.random.randint(0, 3)):
            action = self.random.choice([self.refresh_column, self.optimize, self.vacuum, None])
            if action:
                action(subject, on=1)
            else:
                must, may = self.rival_write(subject, writes[subject] * (subject in changed))
                must_conflict, may_conflict = must_conflict or must, may_conflict or may

        if self.random.random() < 0.2:
            # Reading everything would widen what conflicts, so only a rollback follows it.
            for table in tables.values():
                self.check_table(table, table.name, on=0)
            self.sql("ROLLBACK")
            changed.clear()
        else:
            try:
                self.sql("COMMIT")
                assert not must_conflict
            except upwell.ConflictError:
                assert may_conflict
                changed.clear()

        # What commits must equal running it after all that overtook it.
        for each in self.subjects:
            table = each.now
            for write in writes[each] * (each in changed):
                table, _ = self.oracle.write(table, write.template)
            self.record(each, table, int(each in changed))

    def rival_write(self, subject, open_writes):
        """Write beside a transaction. Return whether that must, and may, refuse its commit."""
        before, version = subject.now, subject.version
        rival = self.generate.write(before)
        self.write(subject, rival, on=1)
        reads = " OR ".join(f"({write.reads})" for write in open_writes if write.reads)
        if not reads or subject.version == version:
            return False, False
        if not subject.row_scope:
            return True, True
        read = self.oracle.keys(before, reads) | self.oracle.keys(subject.now, reads)
        must = bool(read & self.oracle.changed_keys(before, subject.now))
        # A row that was set to the values it had counts either way.
        matched = self.oracle.keys(before, rival.reads or "false")
        return must, must or bool(read & matched) or any(write.is_join for write in open_writes)

    def change_schema(self, subject):
        table, name = subject.now, next(self.names)
        inputs = set().union(*map(table.inputs, table.columns))
        free = [key for key in table.columns if key not in {*FIRST_COLUMNS, *inputs}]
        narrow = [key for key in free if table.columns[key].type in WIDER]
        kind = self.random.choice(["add", "add", "drop", "widen", "widen", "rename", "move"])
        if kind == "drop" and free:
            key = self.random.choice(free)
            change, after = f"DROP COLUMN {{{key}}}", self.oracle.drop_column(table, key)
        elif kind == "widen" and narrow:
            key = self.random.choice(narrow)
            wider = WIDER[table.columns[key].type]
            change = f"ALTER COLUMN {{{key}}} TYPE {wider}"
            after = self.oracle.change_column(table, key, type=wider)
        elif kind == "rename":
            key = self.random.choice(list(table.columns))
            change = f"RENAME COLUMN {{{key}}} TO {name}"
            after = self.oracle.change_column(table, key, name=name)
        elif kind == "move":
            change, after = f"RENAME TO {name}", replace(table, name=name)
        else:
            column = self.generate.column(table, name)
            change = f"ADD COLUMN {declaration(table, column)}"
            after = self.oracle.add_column(table, name, column)
        self.sql(table.for_upwell(f"ALTER TABLE {{t}} {change}"))
        self.record(subject, after, 0 if kind == "move" else 1)

    def refresh_column(self, subject, on=0):
        key = self.random.choice(subject.now.computed)
        condition = self.random.choice([None, None, self.generate.condition()])
        where = f" WHERE {condition}" if condition else ""
        force = self.random.choice(["", "", " WITH (force = true)"])
        self.sql(subject.now.for_upwell(f"REFRESH COLUMN {{{key}}} ON {{t}}{where}{force}"), on)
        self.record(subject, self.oracle.refresh(subject.now, key, condition or "true"))

    def refresh_view(self, _):
        name = self.random.choice(list(VIEWS))
        self.sql(f"REFRESH MATERIALIZED VIEW {name}")
        self.recompute_view(name)
        self.check_views()

    def run_due(self, _):
        self.sql("CALL run_due()")
        for subject in self.subjects:
            table = subject.now
            for key in table.computed:
                table = self.oracle.refresh(table, key)
            self.record(subject, table)
            self.check_present(subject)
        for name in VIEWS:
            self.recompute_view(name)
        self.check_views()

    def optimize(self, subject, on=0):
        order = self.random.choice(["", "", " ORDER BY {a} DESC, {s}", " ORDER BY {k} DESC"])
        self.sql(subject.now.for_upwell(f"OPTIMIZE TABLE {{t}}{order}"), on)
        self.record(subject, subject.now)

    def vacuum(self, subject, on=0):
        self.sql(f"VACUUM {subject.now.name}", on)
        self.check_history(subject)
        self.sql(f"VACUUM {subject.now.name} RETAIN 0 SECONDS", on)
        self.record(subject, subject.now)
        kept = {subject.version, *subject.tags.values()}
        for version in set(subject.history) - kept:
            del subject.history[version]
            if not self.connections[0].in_transaction:
                with pytest.raises(upwell.InvalidStatementError, match="expired"):
                    self.sql(f"FROM {subject.now.name} AT (VERSION => {version})")
        self.check_history(subject)

    def tag(self, subject):
        if len(subject.tags) == 2:
            self.sql(f"ALTER TABLE {subject.now.name} DROP TAG {subject.tags.popitem()[0]}")
        name, version = next(self.names), self.random.choice(list(subject.history))
        self.sql(f"ALTER TABLE {subject.now.name} CREATE TAG {name} AT VERSION {version}")
        subject.tags[name] = version
        self.record(subject, subject.now, 0)

    def restore(self, subject):
        if older := [version for version in subject.history if version != subject.version]:
            version = self.random.choice(older)
            self.sql(f"RESTORE TABLE {subject.now.name} TO VERSION {version}")
            self.record(subject, replace(subject.history[version], name=subject.now.name), 1)

    def set_option(self, subject):
        subject.row_scope = self.random.random() < 0.7
        scope = "rows" if subject.row_scope else "table"
        self.sql(f"ALTER TABLE {subject.now.name} SET conflict_scope = '{scope}'")
        mode = self.random.choice(["auto", "rows", "cells"])
        self.sql(f"ALTER TABLE {subject.now.name} SET update_mode = '{mode}'")
        self.record(subject, subject.now, 0)

    def reopen(self, _):
        print("-- reopen")
        self.close()
        self.open()

    def recompute_view(self, name):
        query = VIEWS[name].replace("{by_a}", f"({self.views.get('by_a')})")
        self.views[name] = self.oracle.freeze(self.subjects[0].now.for_oracle(query))

    # Checks

    def check_present(self, subject):
        table = subject.now
        self.check_table(table, table.name, on=self.random.randrange(2))
        # Filters go through bounds, which a scan of everything does not.
        condition = self.random.choice(
            [self.generate.condition(), "{twice} >= 38", "{risky} IS NULL", "{label} < '-2'"]
        )
        query = (
            f"SELECT count(*), sum({{k}}), min({{a}}), max({{d}} + 0) FROM {{t}} WHERE {condition}"
        )
        self.compare(table.for_upwell(query), table.for_oracle(query))
        counts = [
            f"SELECT '{table.columns[key].name}', count(*) FILTER ({key}_state = 'pending'),"
            f" count(*) FILTER ({key}_state = 'failed') FROM {table.rows}"
            for key in table.computed
        ]
        self.compare(
            "SELECT column_name, pending_rows, failed_rows FROM upwell.freshness"
            f" WHERE table_name = 'home.main.{table.name}'",
            " UNION ALL ".join(counts),
        )

    def check_table(self, table, source, on=1):
        states = "".join(f", cell_state({{{key}}})" for key in table.computed)
        values = [f"{{{key}}}" for key in table.columns]
        values += [f"{key}_state" for key in table.computed]
        self.compare(
            table.for_upwell(f"SELECT *{states} FROM {source}"),
            table.for_oracle(f"SELECT {', '.join(values)} FROM {{t}}"),
            on,
        )
        names = self.connections[on].sql(f"FROM {source} LIMIT 0").columns
        assert names == [column.name for column in table.columns.values()]

    def check_history(self, subject):
        labels = {version: f"'{tag}'" for tag, version in subject.tags.items()}
        for version, table in subject.history.items():
            label = labels.get(version, version)
            self.check_table(table, f"{subject.now.name} AT (VERSION => {label})")

    def check_changes(self, subject):
        last = self.random.choice([subject.version, self.random.choice(list(subject.history))])
        after = subject.history[last]
        first = self.random.choice(
            [
                v
                for v, table in subject.history.items()
                if v <= last and table.columns == after.columns
            ]
        )
        self.compare(
            f"SELECT * EXCLUDE (_row_id) FROM changes('{subject.now.name}', {first}, {last})",
            self.oracle.changes(subject.history[first], after),
        )

    def check_views(self):
        for name, query in self.views.items():
            self.compare(f"FROM {name}", query)

    def compare(self, query, oracle_query, on=1):
        """Compare as sorted text, in which NaN equals itself and -0.0 is not 0.0."""
        as_text = (
            "SELECT [*COLUMNS(*)]::VARCHAR AS line FROM (SELECT COLUMNS(*)::VARCHAR FROM ({}))"
        )
        as_text += " ORDER BY 1"
        actual = self.connections[on].sql(as_text.format(query)).to_arrow()["line"]
        expected = self.oracle.db.sql(as_text.format(oracle_query)).to_arrow_table()["line"]
        if not actual.cast(expected.type).equals(expected):
            got, wanted = set(actual.to_pylist()), set(expected.to_pylist())
            pytest.fail(
                f"{query}\ngave {len(actual)} rows for {len(expected)}\n"
                f"unexpected: {sorted(got - wanted)[:3]}\nmissing: {sorted(wanted - got)[:3]}"
            )


def declaration(table, column):
    if column.expression:
        return f"{column.name} AS {table.for_upwell(column.expression)}"
    return f"{column.name} {column.type}" + (f" DEFAULT {column.default}" if column.default else "")


def run_model(path, seed, large, steps):
    model = Model(path, seed, large)
    try:
        model.run(steps)
    finally:
        model.close()


@pytest.mark.parametrize("seed", SEEDS)
def test_small_and_file_sized_changes(tmp_path, seed):
    run_model(tmp_path / "db", seed, large=[2000, 30][seed % 2], steps=50)


@pytest.mark.parametrize("seed", SEEDS[::6])
def test_several_row_groups(tmp_path, seed):
    run_model(tmp_path / "db", seed, large=135_000, steps=5)
