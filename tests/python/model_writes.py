"""Random columns, conditions and statements, as templates for the oracle and for Upwell."""

import re
from dataclasses import dataclass

from model_oracle import Column

# For each type, a value made from the integer `n`. Few enough that a write often changes nothing.
VALUES = {
    "SMALLINT": "n % 3",
    "INTEGER": "n % 41 - 20",
    "BIGINT": "n % 5 * 3000000000",
    # No 0.0, because DuckDB's own UPDATE does not tell it from -0.0.
    "DOUBLE": "(['nan', '-0.0', '1.5', '-inf', '7'])[1 + n % 5]::DOUBLE",
    "DECIMAL(9, 2)": "n % 1000 * 0.25",
    "DECIMAL(20, 4)": "n % 1000 * 0.0625",
    "VARCHAR": "left(md5(n::VARCHAR) || repeat('é', 60), n % 9 * (n % 9))",
    "BOOLEAN": "n % 2 = 0",
    "DATE": "DATE '2026-01-01' + (n % 30)::INTEGER",
    "INTEGER[]": "[n % 2, NULL, n % 3][:n % 4]",
    "FLOAT[2]": "[n % 2, nullif(n % 3, 0)]",
    "STRUCT(x INTEGER, y VARCHAR)": "struct_pack(x := nullif(n % 3, 0), y := 'y' || n % 2)",
}
WIDER = {"SMALLINT": "INTEGER", "INTEGER": "BIGINT", "DECIMAL(9, 2)": "DECIMAL(20, 4)"}

# Every table has these throughout, because conditions and views read them.
FIRST_COLUMNS = {
    "k": Column("k", "BIGINT"),
    "a": Column("a", "INTEGER"),
    "d": Column("d", "DOUBLE"),
    "s": Column("s", "VARCHAR", default="'unset'"),
    "e": Column("e", "FLOAT[2]"),
    "twice": Column("twice", expression="{a} * 2"),
    "label": Column("label", expression="concat({twice}, ':', {d})"),
    # Fails in too few rows to fail its job.
    "risky": Column(
        "risky",
        expression="if({k} % 53 = 0 AND {a} > 0, 'no', {a}::VARCHAR)::INTEGER",
        fails_when="{k} % 53 = 0 AND {a} > 0",
    ),
}


@dataclass(frozen=True)
class Write:
    template: str
    # The rows that it may read, or None if it never reads its table.
    reads: str | None
    # A join's condition may be judged more widely than its keys.
    is_join: bool = False


class Generator:
    def __init__(self, random, large):
        self.random = random
        self.large = large
        self.next_key = 0

    def column(self, table, name):
        if self.random.random() < 0.4:
            first, second = self.random.sample(list(table.columns), 2)
            return Column(
                name, expression=f"nullif(concat({{{first}}}::VARCHAR, {{{second}}}::VARCHAR), '')"
            )
        type = self.random.choice([*VALUES, *WIDER])
        default = self.random.choice([None, self.value(type, "5")])
        return Column(name, type, default)

    def value(self, type, key):
        n = f"(({key} * 7919 + {self.random.randrange(1000)}) % 1009)"
        value = re.sub(r"\bn\b", n, VALUES[type])
        return f"CAST(if({n} % 13 = 0, NULL, {value}) AS {type})"

    def condition(self):
        r = self.random
        key = r.randrange(self.next_key + 1)
        return r.choice(
            [
                f"{{k}} = {key}",
                f"{{k}} >= {self.next_key - r.randrange(8)}",
                f"{{k}} BETWEEN {key} AND {key + r.choice([5, 100, self.large])}",
                f"{{k}} % {r.choice([2, 3, 17, 101])} = 1",
                f"{{a}} = {r.randrange(-21, 22)}",
                f"{{a}} > {r.randrange(15, 25)} OR {{k}} = {key}",
                f"{{a}} IS NULL AND {{k}} < {key}",
                f"{{d}} {r.choice(['> 100', '= 0', '< -1'])} AND {{k}} > {key}",
                f"{{s}} >= '{r.choice(['f8', 'u', 'ff'])}'",
            ]
        )

    def write(self, table):
        kinds = [self.insert, self.update, self.delete, self.merge]
        return self.random.choices(kinds, [3, 6, 2, 3])[0](table)

    def insert(self, table, count=None):
        names, values = self._new_row(table, "i")
        keys = self._new_keys(count or self._size())
        return Write(f"INSERT INTO {{t}} ({names}) SELECT {values} FROM {keys} r(i)", None)

    def update(self, table):
        condition = "true" if self.random.random() < 0.1 else self.condition()
        return Write(f"UPDATE {{t}} SET {self._set(table, '{k}')} WHERE {condition}", condition)

    def delete(self, table):
        condition = "true" if self.random.random() < 0.03 else self.condition()
        return Write(f"DELETE FROM {{t}} WHERE {condition}", condition)

    def merge(self, table):
        start = self.random.randrange(self.next_key + 1)
        end, first_new = min(start + self._size(), self.next_key), self.next_key
        source = f"(FROM range({start}, {end}) UNION ALL FROM {self._new_keys(self._size())})"
        names, values = self._new_row(table, "i")
        arms = [
            "WHEN MATCHED AND i % 11 = 0 THEN DELETE",
            f"WHEN MATCHED AND i % 2 = 0 THEN UPDATE SET {self._set(table, 'i')}",
            f"WHEN MATCHED AND i % 5 > 0 THEN UPDATE SET {self._set(table, 'i')}",
            # Keys are never used twice, so that they can stand for row ids.
            f"WHEN NOT MATCHED AND i >= {first_new} THEN INSERT ({names}) VALUES ({values})",
        ]
        reads = f"{{k}} >= {start} AND {{k}} < {end}"
        if self.random.random() < 0.2:
            arms.append("WHEN NOT MATCHED BY SOURCE AND {a} = 3 THEN DELETE")
            reads += " OR {a} = 3"
        chosen = " ".join(arms[self.random.randrange(3) :])
        return Write(f"MERGE INTO {{t}} USING {source} r(i) ON {{k}} = i {chosen}", reads, True)

    def _size(self):
        return self.random.choice([1, 3, 40, self.large])

    def _new_keys(self, count):
        self.next_key += count
        return f"range({self.next_key - count}, {self.next_key})"

    def _new_row(self, table, key):
        given = [each for each in table.plain[1:] if self.random.random() < 0.9]
        values = [self.value(table.columns[each].type, key) for each in given]
        return ", ".join(f"{{{each}}}" for each in ["k", *given]), ", ".join([key, *values])

    def _set(self, table, key):
        others = table.plain[1:]
        assignments = []
        for each in self.random.sample(others, self.random.choice([1, 1, 2, len(others)])):
            value = self.value(table.columns[each].type, key)
            choices = [value, value, f"{{{each}}}", f"if({key} % 3 = 0, {value}, {{{each}}})"]
            if each == "a":
                choices.append("{a} + 1")
            if table.columns[each].type.endswith("[2]"):
                choices.pop()  # DuckDB's CASE does not take fixed arrays.
            assignments.append(f"{{{each}}} = {self.random.choice(choices)}")
        return ", ".join(assignments)
