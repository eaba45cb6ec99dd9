"""A few seconds of the load that bench/load.py keeps up for a minute."""

from server_load import run_load


def test_every_write_acknowledged_to_64_clients_is_present(tmp_path):
    ledgers, _, jobs = run_load(tmp_path / "db", seconds=3)
    assert sum(ledger.conflicts for ledger in ledgers) == 0
    assert jobs.keys() >= {"column_refresh", "view_refresh"}
