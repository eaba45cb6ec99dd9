"""Random queries that a view can maintain.

Every relation has the columns k and x (integers) and s (text), so any construct can be put on top
of any other. Every query has one right answer: rows that tie in an order are identical, and floats
are only summed where the sum is exact.
"""

import itertools
from contextlib import contextmanager
from typing import NamedTuple

from view_changes import TABLES

CONSTANT_SOURCES = [
    "(SELECT i AS k, 1 AS x, 'p' AS s FROM range(3) r(i))",
    "(FROM (VALUES (1, 1, 'q'), (1, 1, 'q'), (NULL, 2, NULL)) r(k, x, s))",
]
FILTERS = [
    "x > 0",
    "x <> 1",
    "k < 3",
    "k IS NULL OR x < 3",
    "s LIKE '%q%' OR k = 1",
    "x IS DISTINCT FROM k",
    "k IN (0, 1, 3)",
]
JOIN_CONDITIONS = [
    "l.k = r.k",
    "l.k = r.k",
    "l.x = r.k",
    "l.s = r.s",
    "l.k = r.k AND l.s = r.s",
    "l.k = r.k AND l.x <= r.x",
    "l.k = r.k AND r.x > 0",
    "l.k + 1 = r.k AND l.x > 0",
    "l.k IS NOT DISTINCT FROM r.k",
]
SUBQUERY_JOIN_CONDITIONS = [
    "l.k = r.k AND r.x IN (SELECT x FROM c)",
    "l.k = r.k AND EXISTS (FROM c WHERE c.k = l.x AND c.x = r.x)",
]
# These match so many pairs that one side has to be a table.
LOOSE_JOIN_CONDITIONS = ["l.x < r.k", "l.k = r.k OR l.x = r.x", "l.k = 2"]
EXACT_AGGREGATES = [
    "count(*)",
    "count(x)",
    "sum(x)",
    "sum(x) - count(s)",
    "sum(x) FILTER (k > 0)",
    "count(*) FILTER (x > 0)",
    "(sum(x * 0.25) * 4)::BIGINT",
    "floor(avg(x) * 4)::BIGINT",
    "min(x)",
    "max(x)",
]
OTHER_AGGREGATES = [
    "count(DISTINCT x)",
    "sum(DISTINCT x)",
    "sum(x::DOUBLE)::BIGINT",
    "(median(x) * 2)::BIGINT",
    "bit_xor(x::BIGINT)",
    "first(x ORDER BY s, x)",
]
# A window's value must not depend on the order of rows that tie, unless they are identical.
WINDOWS = [
    "count(*) OVER ({})",
    "sum(x) OVER ({})",
    "sum(x) OVER ({} ORDER BY k)",
    "max(x) OVER ({} ORDER BY k, x, s ROWS 1 PRECEDING)",
    "rank() OVER ({} ORDER BY x DESC)",
    "dense_rank() OVER ({} ORDER BY s)",
    "row_number() OVER ({} ORDER BY x, s, k)",
    "lag(x) OVER ({} ORDER BY s, k, x)",
]
PARTITIONS = ["PARTITION BY k", "PARTITION BY s", "PARTITION BY k % 2, s", ""]


class Query(NamedTuple):
    sql: str
    is_ordered: bool = False


class Queries:
    def __init__(self, random):
        self.random = random
        self.pick = random.choice
        self.sources = list(TABLES)
        self.is_correlated = False
        self.cte_names = (f"cte{number}" for number in itertools.count())

    def final(self, depth):
        """A query that nothing else reads, so it may have any columns."""
        source = self.source(depth)
        match self.random.randrange(6):
            case 0:
                return Query(f"SELECT {self.pick('kxs')} FROM {source}")
            case 1:
                means = "avg(x) AS mean, avg(x * 0.1) AS tenth, sum(x) AS total"
                return Query(f"SELECT s, {means} FROM {source} GROUP BY s")
            case 2:
                limit = self.pick(["", "LIMIT 3", "LIMIT 4 OFFSET 1"])
                return Query(f"SELECT k, s FROM {source} ORDER BY {self.order()} {limit}", True)
        return Query(self.select(depth))

    def select(self, depth):
        constructs = [
            *[self.filter, self.project, self.unnest, self.union, self.distinct, self.cte],
            *[self.join, self.join, self.group, self.group, self.total],
            *[self.membership, self.membership, self.scalar, self.lateral],
        ]
        if not self.is_correlated:
            constructs += [self.window, self.qualify, self.limit, self.distinct_on]
        return self.pick(constructs)(depth - 1)

    def source(self, depth):
        if depth > 0 and self.random.random() < 0.8:
            return f"({self.select(depth)})"
        if self.random.random() < 0.05:
            return self.pick(CONSTANT_SOURCES)
        return self.pick(TABLES if self.is_correlated else self.sources)

    @contextmanager
    def correlated(self):
        """Keeps out what a correlated subquery may not hold."""
        before, self.is_correlated = self.is_correlated, True
        yield
        self.is_correlated = before

    def order(self):
        directions = ["", " DESC", " NULLS FIRST"]
        return ", ".join(name + self.pick(directions) for name in self.random.sample("kxs", 3))

    def aggregate(self):
        return self.pick(EXACT_AGGREGATES + ([] if self.is_correlated else OTHER_AGGREGATES))

    def matches(self, depth):
        """The clauses of a subquery that depends on the row `l`."""
        with self.correlated():
            condition = self.pick(JOIN_CONDITIONS + LOOSE_JOIN_CONDITIONS)
            return f"FROM {self.source(depth)} r WHERE {condition}"

    def filter(self, depth):
        return f"SELECT k, x, s FROM {self.source(depth)} WHERE {self.pick(FILTERS)}"

    def project(self, depth):
        k = self.pick(["t.k", "t.x % 3", "coalesce(t.k, 0)", "1"])
        x = self.pick(["t.x + t.k", "length(t.s)", "CASE WHEN t.x > 1 THEN t.k ELSE 5 END"])
        s = self.pick(["t.s", "left(t.s, 1)", "nullif(t.s, 'p')"])
        return f"SELECT {k} AS k, {x} AS x, {s} AS s FROM {self.source(depth)} t"

    def unnest(self, depth):
        form = self.pick(
            [
                "SELECT k, x, unnest(string_split(t.s, ' ')) AS s FROM {} t",
                "SELECT k, unnest([t.x, t.k, t.x]) AS x, s FROM {} t",
                "SELECT k, x, u.word AS s FROM {} t, unnest(string_split(t.s, ' ')) u(word)",
                "SELECT k, u.n AS x, s FROM {} t, unnest(range((t.x % 3)::BIGINT)) u(n)",
            ]
        )
        return form.format(self.source(depth))

    def union(self, depth):
        left, right = (f"SELECT k, x, s FROM {self.source(depth)}" for _ in range(2))
        return f"{left} {self.pick(['UNION ALL', 'UNION ALL', 'UNION'])} {right}"

    def distinct(self, depth):
        return f"SELECT DISTINCT k, t.x % 2 AS x, s FROM {self.source(depth)} t"

    def distinct_on(self, depth):
        return f"SELECT DISTINCT ON (k) k, x, s FROM {self.source(depth)} ORDER BY {self.order()}"

    def cte(self, depth):
        name = next(self.cte_names)
        kind = self.pick(["", "MATERIALIZED", "NOT MATERIALIZED"])
        body = self.joined(name, self.pick([name, self.source(0)]), JOIN_CONDITIONS)
        return f"WITH {name} AS {kind} (SELECT k, x, s FROM {self.source(depth)}) {body}"

    def join(self, depth):
        if self.random.random() < 0.2:
            return self.joined(self.source(depth), self.pick(TABLES), LOOSE_JOIN_CONDITIONS)
        conditions = JOIN_CONDITIONS + ([] if self.is_correlated else SUBQUERY_JOIN_CONDITIONS)
        return self.joined(self.source(depth), self.source(depth), conditions)

    def joined(self, left, right, conditions):
        kind = self.pick(["INNER", "INNER", "LEFT", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"])
        columns = "l.k, l.x, l.s"
        if kind not in ("SEMI", "ANTI"):
            columns = self.pick(
                ["l.k, r.x, l.s", "r.k, l.x, r.s", "coalesce(l.k, r.k) AS k, l.x + r.x AS x, r.s"]
            )
        return f"SELECT {columns} FROM {left} l {kind} JOIN {right} r ON {self.pick(conditions)}"

    def group(self, depth):
        k, s, keys = self.pick(
            [
                ("k", "s", "k, s"),
                ("k", "'p'", "k"),
                ("k", "max(s)", "k"),
                ("count(*)", "s", "s"),
                ("k % 2", "min(s)", "k % 2"),
            ]
        )
        having = self.pick(["", "", "HAVING count(*) > 1", f"HAVING {self.aggregate()} > 1"])
        columns = f"{k} AS key, {self.aggregate()} AS number, {s} AS text"
        grouped = f"SELECT {columns} FROM {self.source(depth)} GROUP BY {keys} {having}"
        return f"FROM ({grouped}) t(k, x, s)"

    def total(self, depth):
        columns = f"{self.aggregate()}, {self.aggregate()}, {self.pick(['min(s)', 'NULL::TEXT'])}"
        return f"FROM (SELECT {columns} FROM {self.source(depth)}) t(k, x, s)"

    def membership(self, depth):
        negation = self.pick(["", "NOT "])
        match self.random.randrange(4):
            case 0:
                test = f"l.k {negation}IN (SELECT r.x FROM {self.source(depth)} r)"
            case 1:
                test = f"l.x {negation}IN (SELECT r.x {self.matches(depth)})"
            case 2:
                quantifier = self.pick(["ANY", "ALL"])
                test = f"l.x >= {quantifier} (SELECT r.k FROM {self.source(depth)} r)"
            case _:
                test = f"{negation}EXISTS (SELECT * {self.matches(depth)})"
        form = self.pick(
            [
                "SELECT k, x, s FROM {source} l WHERE {test}",
                "SELECT k, x, s FROM {source} l WHERE {test}",
                "SELECT k, x, s FROM {source} l WHERE l.x = 1 OR {test}",
                "SELECT l.k, ({test})::INTEGER AS x, l.s FROM {source} l",
            ]
        )
        return form.format(source=self.source(depth), test=test)

    def scalar(self, depth):
        if self.random.random() < 0.5:
            value = f"(SELECT {self.aggregate()} FROM {self.source(depth)})"
        else:
            value = f"(SELECT {self.pick(EXACT_AGGREGATES)} {self.matches(depth)})"
        if self.random.random() < 0.5:
            return f"SELECT l.k, {value} AS x, l.s FROM {self.source(depth)} l"
        return f"SELECT k, x, s FROM {self.source(depth)} l WHERE l.x <= {value}"

    def lateral(self, depth):
        value = self.pick(["r.x", "r.x + l.x", self.pick(EXACT_AGGREGATES)])
        inner = f"LATERAL (SELECT {value} AS n {self.matches(depth)}) m"
        join = f"{self.pick(['INNER', 'LEFT'])} JOIN {inner} ON true"
        return f"SELECT l.k, m.n AS x, l.s FROM {self.source(depth)} l {join}"

    def over(self):
        return self.pick(WINDOWS).format(self.pick(PARTITIONS))

    def window(self, depth):
        k = self.pick(["k", "k", f"count(x) OVER ({self.pick(PARTITIONS)})"])
        return f"FROM (SELECT {k}, {self.over()}, s FROM {self.source(depth)}) t(k, x, s)"

    def qualify(self, depth):
        return f"SELECT k, x, s FROM {self.source(depth)} QUALIFY {self.over()} <= 2"

    def limit(self, depth):
        limit = self.pick(["LIMIT 1", "LIMIT 5", "LIMIT 3 OFFSET 2"])
        return f"SELECT k, x, s FROM {self.source(depth)} ORDER BY {self.order()} {limit}"
