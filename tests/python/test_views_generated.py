"""Random views under random changes: after each refresh, a view must equal its query.

For a longer run: UPWELL_VIEW_SEEDS=0:1000 pytest tests/python/test_views_generated.py
A failure prints the statements that led to it.
"""

import os
from collections import Counter
from random import Random

import pytest
from view_changes import TABLES, Changes
from view_queries import Queries, Query

SEEDS = range(*map(int, os.environ.get("UPWELL_VIEW_SEEDS", "0:12").split(":")))
ROUNDS = 6


def run(db, statement):
    print(f"{statement};")
    return db.sql(statement).fetchall()


def create_views(db, random):
    """Makes views that may read a plain view and each other, and returns them lowest first."""
    queries = Queries(random)
    views = {}

    def create(name, query):
        options = "WITH (refresh_mode = 'incremental')"
        run(db, f"CREATE MATERIALIZED VIEW {name} {options} AS {query.sql}")
        views[name] = query

    run(db, f"CREATE VIEW plain AS {queries.select(1)}")
    queries.sources.append("plain")
    create("stored", Query(queries.select(2)))
    queries.sources.append("stored")
    for depth in (1, 2, 3):
        create(f"depth{depth}", queries.final(depth))
    return views


def check(db, name, query):
    collect = list if query.is_ordered else Counter
    assert collect(run(db, f"FROM {name}")) == collect(db.sql(query.sql).fetchall()), name


def is_kept_in_order(db, name):
    """A view also keeps the ORDER BY of a subquery that it only selects columns from."""
    plan = db.sql(f"EXPLAIN REFRESH MATERIALIZED VIEW {name}").fetchall()
    return "order" in [detail for step, detail in plan if step.startswith("step")][-1]


def refresh(db, name, query):
    """Refreshes a view, checks its rows and its commit, and returns the mode."""
    view = db.open_materialized_view(name)
    version, before = view.version, Counter(db.sql(f"FROM {name}").fetchall())
    [(_, mode, *_)] = run(db, f"REFRESH MATERIALIZED VIEW {name}")
    assert mode in ("incremental", "no_op"), name
    check(db, name, query)

    # In an ordered view a row may also change its place, which a bag does not show.
    if not is_kept_in_order(db, name):
        after = Counter(db.sql(f"FROM {name}").fetchall())
        [(written,)] = run(db, f"SELECT count(*) FROM changes('{name}', {version})")
        assert written == (before - after).total() + (after - before).total(), name
    return mode


@pytest.mark.parametrize("seed", SEEDS)
def test_a_refreshed_view_equals_its_query(db, seed):
    random = Random(seed)
    changes = Changes(random)
    for table in TABLES:
        run(db, changes.create(table))
    views = create_views(db, random)
    for name, query in views.items():
        check(db, name, query)

    modes = set()
    for _ in range(ROUNDS):
        for _ in range(random.randint(1, 5)):
            run(db, changes.step())
        for name, query in views.items():
            # A view that sits out a round has more to catch up with.
            if random.random() < 0.15:
                continue
            modes.add(refresh(db, name, query))
            if random.random() < 0.1:
                run(db, f"OPTIMIZE TABLE {name}")
    assert "incremental" in modes
    assert db.verify() == []
