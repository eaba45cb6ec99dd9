"""Small tables, full of duplicates and NULLs, and random changes to them."""

TABLES = ["a", "b", "c"]

KEYS = ["0", "1", "1", "2", "3", "NULL"]
NUMBERS = ["-2", "0", "1", "1", "2", "3", "7", "NULL"]
TEXTS = ["'p'", "'p'", "'q'", "'p q'", "'q q r'", "''", "NULL"]


class Changes:
    def __init__(self, random):
        self.random = random
        self.pick = random.choice
        self.next_id = 0

    def rows(self, count):
        """Rows for a table. No query reads `id`, which is there for changes to pick rows by."""
        ids = range(self.next_id, self.next_id + count)
        self.next_id += count
        return ", ".join(
            f"({id}, {self.pick(KEYS)}, {self.pick(NUMBERS)}, {self.pick(TEXTS)})" for id in ids
        )

    def create(self, table):
        columns = "id INTEGER, k INTEGER, x INTEGER, s VARCHAR"
        return (
            f"CREATE TABLE {table} ({columns}); INSERT INTO {table} VALUES {self.rows(8)}; "
            f"ALTER TABLE {table} SET update_mode = '{self.update_mode()}'"
        )

    def update_mode(self):
        return self.pick(["cells", "rows"])

    def condition(self):
        by_id = f"id % 5 = {self.random.randrange(5)}"
        return self.pick([by_id, by_id, f"k IS NOT DISTINCT FROM {self.pick(KEYS)}"])

    def assignment(self):
        constants = [f"k = {self.pick(KEYS)}", f"x = {self.pick(NUMBERS)}"]
        return self.pick([*constants, f"s = {self.pick(TEXTS)}", "x = x + 1", "k = x, x = k"])

    def write(self):
        table = self.pick(TABLES)
        insert = f"INSERT INTO {table} VALUES {self.rows(self.random.randint(1, 3))}"
        weights = {
            insert: 6,
            f"INSERT INTO {table} FROM {self.pick(TABLES)} ORDER BY ALL LIMIT 2": 1,
            f"UPDATE {table} SET {self.assignment()} WHERE {self.condition()}": 8,
            f"UPDATE {table} SET id = id + 1": 1,
            f"DELETE FROM {table} WHERE {self.condition()}": 4,
            f"TRUNCATE {table}": 0.3,
            f"MERGE INTO {table} USING (VALUES {self.rows(1)}) new(n, key, number, text)"
            " ON k = key WHEN MATCHED AND x > number THEN DELETE"
            " WHEN MATCHED THEN UPDATE SET x = number"
            " WHEN NOT MATCHED THEN INSERT VALUES (n, key, number, text)": 3,
        }
        return self.random.choices(list(weights), list(weights.values()))[0]

    def step(self):
        table = self.pick(TABLES)
        match self.random.randrange(10):
            case 0:
                return f"OPTIMIZE TABLE {table} {self.pick(['', 'ORDER BY x DESC'])}"
            case 1:
                return f"BEGIN; {self.write()}; {self.write()}; COMMIT"
            case 2:
                return f"ALTER TABLE {table} SET update_mode = '{self.update_mode()}'"
        return self.write()
