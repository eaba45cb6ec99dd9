"""A workload whose whole history can be checked: transfers, and a ledger that explains them."""

import itertools
import re
from collections import Counter

import upwell

# Enough that a wide transfer writes files, while a narrow one stays in the catalog.
ACCOUNTS = 12_000
WIDTHS = [1, 1, 1, 40, 40, 5_000]

VIEWS = {
    "branches": "SELECT id % 7 AS branch, sum(balance) AS total, max(fee) AS fee, count(tier) AS n"
    " FROM {accounts} GROUP BY ALL",
    "overdrawn": "SELECT id, balance, code FROM {accounts} WHERE balance < 0",
    "payers": "SELECT id % 5 AS kind, count(*) AS n, sum(amount * balance) AS weight"
    " FROM {ledger} JOIN {accounts} ON source = id GROUP BY ALL",
}


def create(path):
    with upwell.connect(path, scheduler=False) as db:
        db.sql(f"""
            ALTER SYSTEM SET column_refresh.enabled = true;
            CREATE TABLE accounts AS
              SELECT id, 0::BIGINT AS balance, hash(id) AS code FROM range({ACCOUNTS}) r(id);
            ALTER TABLE accounts SET conflict_scope = 'rows';
            ALTER TABLE accounts ADD COLUMN fee AS balance * 2 + id;
            ALTER TABLE accounts ADD COLUMN tier AS fee + 1;
            REFRESH COLUMN tier ON accounts;
            CREATE TABLE ledger (entry BIGINT, source INT, target INT, width INT, amount INT)""")
        for name, query in VIEWS.items():
            db.create_materialized_view(
                name,
                query.format(accounts="accounts", ledger="ledger"),
                auto_refresh_enabled=True,
                refresh_mode="incremental",
            )


def transfer(db, entry, choose, width=None):
    """Move an amount from each of a run of accounts to another run. Return whether it committed."""
    width = width or choose.choice(WIDTHS)
    source, target = (choose.randrange(ACCOUNTS - width) for _ in range(2))
    amount = choose.randrange(1, 100)
    move = "UPDATE accounts SET balance = balance + $1 WHERE id >= $2 AND id < $2 + $3"
    try:
        with db.transaction():
            db.sql(move, [-amount, source, width])
            db.sql(
                "INSERT INTO ledger VALUES (?, ?, ?, ?, ?)", [entry, source, target, width, amount]
            )
            db.sql(move, [amount, target, width])
    except upwell.ConflictError:
        return False
    return True


def rows(db, query):
    return db.sql(query).fetchall()


def check_balances(db):
    steps = [0] * ACCOUNTS
    for source, target, width, amount in rows(db, "SELECT * EXCLUDE entry FROM ledger"):
        for first, change in (source, -amount), (target, amount):
            steps[first] += change
            steps[first + width] -= change
    accounts = rows(db, "SELECT id, balance FROM accounts ORDER BY id")
    assert sum(balance for _, balance in accounts) == 0, "The total has changed."
    assert accounts == list(enumerate(itertools.accumulate(steps))), "The ledger disagrees."


def check_cells(db):
    for name, value in ("fee", "balance * 2 + id"), ("tier", "balance * 2 + id + 1"):
        expected = f"CASE WHEN cell_state({name}) = 'fresh' THEN {value} END"
        wrong = rows(db, f"FROM accounts WHERE {name} IS DISTINCT FROM {expected} LIMIT 3")
        assert not wrong, f"Wrong cells of {name}: {wrong}"


def check_views(db):
    """Return how many were compared, since VACUUM may have expired the versions that one read."""
    compared = 0
    for name, versions in rows(db, "SELECT name, source_versions FROM upwell.materialized_views"):
        sources = {
            table: f"(FROM {table} AT (VERSION => {version}))"
            for table, version in re.findall(r"(\w+)@(\d+)", versions)
        }
        try:
            expected = Counter(rows(db, VIEWS[name].format(**sources)))
        except upwell.InvalidStatementError as error:
            if "expired" not in str(error):
                raise
            continue
        assert Counter(rows(db, f"FROM {name}")) == expected, f"{name} is wrong at {versions}."
        compared += 1
    return compared


def check_snapshot(db):
    """Check what every reader must see, and return how many views were compared."""
    with db.transaction():
        check_balances(db)
        check_cells(db)
        return check_views(db)


def audit(path, acknowledged, refused):
    """Check the database against what its writers were told."""
    with upwell.connect(path, scheduler=False) as db:
        entries = Counter(entry for (entry,) in rows(db, "SELECT entry FROM ledger"))
        assert not (lost := acknowledged - entries.keys()), f"Lost commits: {lost}"
        assert not (landed := refused & entries.keys()), f"Refused commits landed: {landed}"
        assert max(entries.values(), default=1) == 1, "A commit landed twice."
        assert not (faults := db.verify()), faults
        return check_snapshot(db)


def catch_up(db, timeout):
    """Wait for this process's scheduler to make everything fresh, and check the outcome."""
    for name in VIEWS:
        db.wait_until_fresh(name, timeout=timeout)
    db.wait_until_fresh("accounts", timeout=timeout)
    assert rows(db, "SELECT count(tier) FROM accounts") == [(ACCOUNTS,)], "Cells are pending."
    for name, query in VIEWS.items():
        expected = Counter(rows(db, query.format(accounts="accounts", ledger="ledger")))
        assert Counter(rows(db, f"FROM {name}")) == expected, f"{name} is behind."
    check_snapshot(db)
